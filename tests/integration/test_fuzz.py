import pytest
from support import size
from support.fuzz import fuzz

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("target", "count"), [("files", 300), ("expressions", 3000), ("plans", 3000)]
)
def test_mutated_text_gives_a_value_or_a_clear_error(target, count):
    count = size(count // 3, full=count)
    assert fuzz(target, range(count)) == count
