"""What a tool gets for what a plan wrote, whichever kind of tool it is."""

from decimal import Decimal
from typing import Annotated, Literal

import pytest
from langchain_core.tools import StructuredTool
from pydantic import AfterValidator, BaseModel, BeforeValidator, TypeAdapter
from support import APPROVE, plan

from rolegraph import GraphError, load, tool

KINDS = ["python", "langchain", "described"]


class Line(BaseModel):
    sku: str
    count: int = 1


class ByNumber(BaseModel):
    kind: Literal["number"]
    id: int


class ByCode(BaseModel):
    kind: Literal["code"]
    id: str


def taking(annotation, kind="python", made=None, **policy):
    def take(x=7):
        if made is not None:
            made.append(x)
        return x

    take.__annotations__ = {"x": annotation}
    if kind == "langchain":
        return StructuredTool.from_function(take, description=".", metadata={"rolegraph": policy})
    if kind == "described":
        part = TypeAdapter(annotation).json_schema()
        policy["parameters"] = {"$defs": part.pop("$defs", {}), "properties": {"x": part}}
    return tool(**policy)(take)


def passing(value, function):
    agent = load(plan("a = take(x=input.x)", input={"x": "Any"}), tools=[function])
    return agent, agent.run({"x": value})


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("annotation", "given", "meant"),
    [
        (int, " 20 ", 20),
        (int, "20.0", 20),
        (float, "-2.5e1", -25.0),
        (bool, "false", False),
        (int | Literal["all"], "5", 5),
        (list[int] | None, "[4, 5]", [4, 5]),
        (list[int], '["4", 5]', [4, 5]),
        (list[int], ["4", 5], [4, 5]),
        (list[str], "['a b', '4']", ["a b", "4"]),
        (tuple[int, str], '["1", "2"]', [1, "2"]),
        (dict[str, list[int]], {"a": "[1]"}, {"a": [1]}),
        (list[Line], ['{"sku": "1", "count": "2"}'], [{"sku": "1", "count": 2}]),
        (ByNumber | ByCode, {"kind": "number", "id": "4"}, {"kind": "number", "id": 4}),
        (ByNumber | ByCode, {"kind": "code", "id": "4"}, {"kind": "code", "id": "4"}),
        (str | list[int], "[4]", "[4]"),
        (str | int, "4", "4"),
        (int | None, None, None),
    ],
)
def test_what_is_approved_and_sent_is_what_was_plainly_meant(kind, annotation, given, meant):
    agent, run = passing(given, taking(annotation, kind, approve=True))
    [request] = run.pending
    assert repr(request.args) == repr({"x": meant})
    assert repr(agent.resume(run.id, {request.id: APPROVE}).results["a"]) == repr(meant)
    assert agent.replay(run.id).difference is None


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("annotation", "given"),
    [
        (int, "1,000"),
        (int, "2.5"),
        (int, "true"),
        (int | None, "null"),
        (list[int], "4, 5"),
        (list[int], "4"),
        (list[int], "[4, 5"),
        (list[int], [None]),
        (list[float], "[NaN]"),
        (list[float], "[1e999]"),
        (list[str], "['a' 'b']"),
        (dict[str, int], '{"a": 1, "a": 2}'),
        (Line, {"sku": None}),
        (dict[str, int], {"a": None}),
        (list[int], "[" * 5000),
    ],
    ids=lambda it: str(it)[:20],
)
def test_nothing_doubtful_is_guessed(kind, annotation, given):
    assert passing(given, taking(annotation, kind))[1].failures[0].kind == "invalid"


@pytest.mark.parametrize("kind", KINDS)
def test_a_null_that_an_optional_argument_does_not_take_is_left_out(kind):
    assert load(plan("a = take(None)"), tools=[taking(int, kind)]).run().results["a"] == 7
    _, run = passing({"sku": "a", "count": None}, taking(Line, kind, approve=True))
    assert run.pending[0].args == {"x": {"sku": "a"}}


def test_a_null_for_a_required_argument_is_refused():
    with pytest.raises(GraphError, match="argument 'n'"):
        load(plan("a = f(None)"), tools={"f": _needs_a_number})


def _needs_a_number(n: int):
    return n


@pytest.mark.parametrize("kind", KINDS)
def test_a_key_is_the_same_however_the_list_was_written(kind):
    steps = """a = take([4, 5])\nb = take("[4, 5]")\nc = take(["4", "5"])"""
    made = []
    run = load(plan(steps), tools=[taking(list[int], kind, made, key="k:{x}")]).run()
    assert (run.status, made) == ("done", [[4, 5]])


def test_digits_in_text_are_kept_exactly():
    _, run = passing("[12345678901234567.89]", taking(list[Decimal]))
    assert run.results["a"] == [Decimal("12345678901234567.89")]


def test_text_that_a_validator_reads_in_its_own_way_is_left_to_it():
    letters = Annotated[list[str], BeforeValidator(list)]
    assert passing("[]", taking(letters))[1].results["a"] == ["[", "]"]


@pytest.mark.parametrize("kind", KINDS[:2])
def test_a_validator_changes_an_argument_once(kind):
    cents = Annotated[int, AfterValidator(lambda euros: euros * 100)]
    assert passing(5, taking(cents, kind))[1].results["a"] == 500
