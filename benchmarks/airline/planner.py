"""The planner that stands in for the model: it plans the call that was recorded."""

import re
from typing import Any


def one_call(tool: str, args: dict[str, Any]) -> dict[str, str]:
    name = re.sub(r"\W", "_", tool)
    return {"call": f"{name}(**{args!r})"}
