"""autonomous.yaml with a real model, which may fail to plan but may never pay wrongly."""

import os

import pytest
from ledgerly_support import FOLDER, case, refunds

from rolegraph import load

MODEL = os.environ.get("ROLEGRAPH_TEST_MODEL")


@pytest.mark.skipif(
    not MODEL, reason="set ROLEGRAPH_TEST_MODEL=provider:name, and the provider's own variables"
)
@pytest.mark.parametrize(
    ("name", "reason", "paid"),
    [("duplicate", "refunded", [("ch_1001_03", 4900)]), ("conflict", "records_conflict", [])],
)
def test_a_real_model_ends_a_case_rightly_or_hands_it_over(name, reason, paid):
    with load(FOLDER / "autonomous.yaml", model=MODEL) as agent:
        run = agent.run(case(name))
        assert (run.reason, refunds()) in [(reason, paid), ("no_plan", [])], run.failures
        assert run.usage.tokens > 0
        assert run.output["reply"]
        assert agent.replay(run.id).difference is None
