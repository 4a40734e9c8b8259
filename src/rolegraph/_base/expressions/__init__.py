"""One small, read-only subset of Python, used wherever a graph computes something.

Expressions are parsed with `ast` and compiled from a whitelist to closures. Nothing is given to
`eval`, no method can be reached, and the work of one evaluation is capped.
"""

from rolegraph._base.expressions.compiler import CONSTANTS, Path
from rolegraph._base.expressions.expression import Expression, parse
from rolegraph._base.expressions.operations import EvaluationError

__all__ = ["CONSTANTS", "EvaluationError", "Expression", "Path", "parse"]
