"""Have pytest collect scenario files. Installing Rolegraph registers this."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from rolegraph.errors import GraphError

if TYPE_CHECKING:
    from rolegraph._scenarios.runner import Suite


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    # Other tools use these names too, so a file must also have the key that ours do.
    if file_path.name.endswith((".test.yaml", ".test.yml", ".test.json")):
        text = file_path.read_bytes().replace(b"\0", b"")
        if b"scenarios:" in text or b'"scenarios"' in text:
            return _File.from_parent(parent, path=file_path)
    return None


class _File(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        from rolegraph._scenarios.runner import Suite

        try:
            suite = Suite(self.path)
        except GraphError as error:
            raise self.CollectError(str(error)) from None
        for name in suite.file.scenarios:
            yield _Item.from_parent(self, name=name, suite=suite)


class _Item(pytest.Item):
    def __init__(self, *, suite: Suite, **options: Any) -> None:
        super().__init__(**options)
        self._suite = suite

    def runtest(self) -> None:
        if mistakes := self._suite.run(self.name).mistakes:
            pytest.fail("\n".join(mistakes), pytrace=False)

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, self.name
