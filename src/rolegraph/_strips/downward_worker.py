"""The script that `downward` runs: PDDL files in the working directory in, `reply.json` out."""

from __future__ import annotations

import importlib
import json
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any


class _InThisGroup(subprocess.Popen[bytes]):
    """unified-planning would start the planner in a new session, which a kill does not reach."""

    def __init__(self, *args: Any, **options: Any) -> None:
        options["start_new_session"] = False
        super().__init__(*args, **options)


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # Nothing is sent: this returns when the parent is gone.
    os.killpg(os.getpid(), signal.SIGKILL)


def main(engine: str) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    subprocess.Popen = _InThisGroup  # type: ignore[misc, assignment]  # In this process alone.
    shortcuts = importlib.import_module("unified_planning.shortcuts")
    shortcuts.get_environment().credits_stream = None
    reader = importlib.import_module("unified_planning.io").PDDLReader()
    problem = reader.parse_problem("domain.pddl", "problem.pddl")
    with shortcuts.OneshotPlanner(name=engine) as planner:
        planner.skip_checks = True  # It takes a cost function with gaps for numeric planning.
        result = planner.solve(problem)
    log = "".join(entry.message for entry in result.log_messages or [])
    expanded = re.findall(r"Expanded (\d+) state", log)
    plan = None
    if result.plan is not None:
        plan = [[s.action.name, *map(str, s.actual_parameters)] for s in result.plan.actions]
    reply = {
        "status": result.status.name,
        "plan": plan,
        "expanded": int(expanded[-1]) if expanded else 0,
        "log": log[-500:],
    }
    Path("reply.json").write_text(json.dumps(reply))


if __name__ == "__main__":
    main(sys.argv[1])
