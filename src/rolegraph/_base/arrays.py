"""numpy's and pandas' objects, one step nearer to plain values.

Neither library is imported: an object of theirs can exist only once its user has imported it.
"""

from __future__ import annotations

import math
import sys
from typing import Any


def is_numerical(thing: Any) -> bool:
    """Whether its class, or one that it derives from, is numpy's or pandas'."""
    return "numpy" in sys.modules and any(
        str(kind.__module__).partition(".")[0] in ("numpy", "pandas")
        for kind in type(thing).__mro__
    )


def item_count(thing: Any) -> int:
    """Count what an array or a table would be copied to. A view may take no memory until then."""
    shape = getattr(thing, "shape", ()) if is_numerical(thing) else ()
    return math.prod(max(length, 1) for length in shape) if shape else 0


def simpler(thing: Any) -> Any:
    """Give lists, mappings and Python's scalars, or raise `ValueError` with the reason."""
    numpy, pandas = sys.modules["numpy"], sys.modules.get("pandas")
    if isinstance(thing, numpy.ndarray | numpy.generic):
        return _of_numpy(thing, numpy)
    if pandas:
        if thing is pandas.NA or thing is pandas.NaT:
            return None
        if isinstance(thing, pandas.Timestamp):
            return thing.to_pydatetime(warn=False)
        if isinstance(thing, pandas.Timedelta):
            return thing.to_pytimedelta()
        if isinstance(thing, pandas.Period | pandas.Interval):
            return str(thing)
        if isinstance(thing, pandas.Index | pandas.api.extensions.ExtensionArray):
            return thing.tolist()
        if isinstance(thing, pandas.Series):
            return _of_series(thing)
        if isinstance(thing, pandas.DataFrame):
            return _rows(thing)
    raise ValueError(f"it holds an object of type {type(thing).__name__}")


def _of_numpy(thing: Any, numpy: Any) -> Any:
    kind, names = thing.dtype.kind, thing.dtype.names
    if names:
        return list(thing) if thing.ndim else {name: thing[name] for name in names}
    if kind in "mM":
        return list(thing) if thing.ndim else _of_time(thing, numpy)
    if kind in "fc":  # A long double has no type in Python.
        thing = thing.astype(float if kind == "f" else complex)
    return thing.tolist()


def _of_time(thing: Any, numpy: Any) -> Any:
    """numpy gives a bare count for a time that Python's types cannot hold."""
    if numpy.datetime_data(thing.dtype)[0] in ("ns", "ps", "fs", "as"):
        thing = thing.astype(f"{thing.dtype.kind}8[us]")
    if isinstance(time := thing.item(), int):
        raise ValueError(f"it holds {thing!r}, which is no date or duration of Python's")
    return time


def _only_numbers_rows(index: Any) -> bool:
    """Filtering and sorting leave such an index out of order, and it still means nothing."""
    return index.names == [None] and index.dtype.kind in "iu"


def _of_series(series: Any) -> Any:
    if _only_numbers_rows(series.index):
        return series.tolist()
    if series.index.nlevels > 1 or not series.index.is_unique:
        raise ValueError("it holds a Series whose labels repeat or have levels; use reset_index()")
    return dict(zip(series.index.tolist(), series.tolist(), strict=True))


def _rows(table: Any) -> Any:
    if not _only_numbers_rows(table.index):
        table = table.reset_index(allow_duplicates=True)
    if table.columns.nlevels > 1 or not table.columns.is_unique:
        raise ValueError("it holds a DataFrame whose columns repeat or have levels; rename them")
    return table.to_dict("records")
