"""The flags of `rolegraph resume` that answer each kind of request."""

ANSWER_FLAGS = {
    "approval": ["--approve {id}", "--reject {id}"],
    "question": ["--answer {id}=VALUE"],
    "unknown_outcome": ["--settle {id}=happened", "--settle {id}=not_happened"],
}
