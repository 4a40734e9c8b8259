"""The words that the terminal and the report share."""

from rolegraph._state.history import moment

# The flags of `rolegraph resume` that answer each kind of request.
ANSWER_FLAGS = {
    "approval": ["--approve {id}", "--reject {id}"],
    "confirmation": ["--approve {id}", "--reject {id}"],
    "question": ["--answer {id}=VALUE"],
    "unknown_outcome": ["--settle {id}=happened", "--settle {id}=not_happened"],
}


def when(seconds: float) -> str:
    return moment(seconds).strftime("%Y-%m-%d %H:%M:%S UTC")


def with_item(step: str, item: int | None) -> str:
    return step if item is None else f"{step}[{item}]"
