"""What a tool's result is as a value."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from support import plan, scripted

from rolegraph import load

DAY = dt.datetime(2024, 5, 1)
TABLE = pd.DataFrame({"city": ["Oslo", "Oslo", "Bern"], "n": [1, 2, 3]})


def run_with(result, more=""):
    tools = [scripted("get", result), scripted("echo")]
    return load(plan(f"a = get()\n{more}"), tools=tools).run()


@pytest.mark.parametrize(
    ("result", "value"),
    [
        ([np.int8(1), np.uint64(2**63), np.bool_(True)], [1, 2**63, True]),
        ([np.float16(0.5), np.float64(1), np.longdouble(2)], [0.5, 1.0, 2.0]),
        ([np.str_("a"), np.bytes_(b"b"), np.array(3)], ["a", b"b", 3]),
        ({np.int64(1): np.eye(2, dtype=int)}, {"1": [[1, 0], [0, 1]]}),
        (np.ma.array([1, 2], mask=[False, True]), [1, None]),
        (np.array([(1, "a")], dtype=[("n", int), ("s", "U1")]), [{"n": 1, "s": "a"}]),
        (np.array(["2024-05-01", "NaT"], dtype="M8[ns]"), [DAY, None]),
        (np.timedelta64(2, "s"), dt.timedelta(seconds=2)),
        ([pd.Timestamp(DAY), pd.Timedelta(days=1)], [DAY, dt.timedelta(days=1)]),
        ([pd.NA, pd.NaT, pd.Period("2024-05")], [None, None, "2024-05"]),
        (pd.array([1, None]), [1, None]),
        (TABLE.city.unique(), ["Oslo", "Bern"]),
        (TABLE.n[TABLE.n > 1], [2, 3]),
        (TABLE.iloc[0], {"city": "Oslo", "n": 1}),
        (TABLE.tail(1), [{"city": "Bern", "n": 3}]),
        (TABLE.groupby("city").n.sum(), {"Bern": 3, "Oslo": 3}),
        (TABLE.groupby("city").sum().head(1), [{"city": "Bern", "n": 3}]),
    ],
)
def test_arrays_and_tables_become_plain_values(result, value):
    assert repr(run_with(result).results["a"]) == repr(value)


@pytest.mark.parametrize(
    ("result", "said"),
    [
        (np.broadcast_to(0, (10**6, 10**6)), "larger than"),
        (pd.Series([1, 2], index=["a", "a"]), "labels repeat"),
        (TABLE[["n", "n"]], "columns repeat"),
        (np.datetime64("20000-01-01"), "no date or duration"),
        (TABLE.groupby("city"), "DataFrameGroupBy"),
    ],
    ids=lambda it: type(it).__name__,
)
def test_what_would_be_lost_or_too_large_is_a_clear_failure(result, said):
    assert said in run_with(result).failures[0].message


@pytest.mark.parametrize(
    ("key", "written"),
    [(7, "7"), (2.5, "2.5"), (True, "True"), (None, "None"), (DAY.date(), "date('2024-05-01')")],
)
def test_a_mapping_answers_the_same_to_indexing_and_to_in(key, written):
    asked = f"b = echo([a[{written}], {written} in a, {written} not in a, 8 in a])"
    assert run_with({key: "it"}, asked).results["b"] == ["it", True, False, False]
