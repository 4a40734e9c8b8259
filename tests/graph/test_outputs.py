"""A graph says what it gives. `check` holds each edge to that, a run does, and so does mypy."""

import datetime as dt
import subprocess
import sys
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import BaseModel, BeforeValidator, Field, RootModel, SecretStr
from support import APPROVE, ROOT, plan, scripted, write

from rolegraph import GraphError, RunError, load, tool

FIELDS = {"total": "Decimal", "due": "date | None", "note": {"type": "str", "default": "none"}}


@tool(effect="read")
def rows() -> list[int]:
    return [1]


def giving(output, declared=FIELDS, **top):
    whole = plan("a = get(input.x)\nb = rows()", input={"x": "Any"}, **top)
    whole["edges"]["decide"][-1] |= {"output": output} if output is not None else {}
    return whole | ({"output": declared} if declared else {})


def agent_of(whole, **options):
    return load(whole, tools=[scripted("get", effect="read"), rows], **options)


def test_the_output_takes_its_declared_types_and_defaults():
    run = agent_of(giving("a")).run({"x": {"total": "5.10", "due": "2030-01-02"}})
    assert run.output == {"total": Decimal("5.10"), "due": dt.date(2030, 1, 2), "note": "none"}


@pytest.mark.parametrize(
    ("declared", "value", "said"),
    [
        (FIELDS, {"total": "much"}, "the output's 'total' must be Decimal"),
        (FIELDS, {}, "the output lacks 'total'"),
        (FIELDS, {"total": 1, "nite": ""}, "Did you mean 'note'"),
        (FIELDS, [1], "must be a mapping"),
        ("list[int]", ["x"], "the output must be list[int]"),
    ],
)
def test_a_run_whose_output_does_not_fit_escalates_and_keeps_its_results(declared, value, said):
    run = agent_of(giving("a", declared)).run({"x": value})
    assert (run.status, run.reason, run.results["a"]) == ("escalated", "error", value)
    assert said in run.failures[0].message


@pytest.mark.parametrize(
    ("output", "declared", "said"),
    [
        (None, FIELDS, "this edge has no `output`"),
        (None, "str", "this edge has no `output`"),
        ({"note": "a"}, FIELDS, "the output lacks 'total'"),
        ({"total": "a", "nite": "a"}, FIELDS, "Did you mean 'note'"),
        ({"total": "b"}, FIELDS, "'total' must be .* but it is a list"),
        ({"total": "a", "due": "'soon'"}, FIELDS, "'due' must be date"),
        ("b", FIELDS, "`b` must be"),
        ({"total": 1}, "str", "the output must be a single value"),
        ("'many'", "int", "the output must be int"),
        ("a", "Literal[...]", "is not a type"),
        ("a", "Invoice", "`Invoice` is not a type"),
        ("a", {"pin": {"type": "str", "secret": True}}, "cannot make a value `secret`"),
    ],
)
def test_an_edge_that_cannot_fit_does_not_load(output, declared, said):
    with pytest.raises(GraphError, match=said):
        agent_of(giving(output, declared))


def test_an_escalation_is_not_held_to_it():
    whole = giving({"total": 1})
    whole["edges"]["decide"].insert(0, {"escalate": "odd", "when": "a", "output": "b"})
    assert agent_of(whole, output=Bill).run({"x": 1}).output == [1]


def test_a_caller_is_checked_against_its_sub_agents_output(folder):
    child = {"name": "bill", "output": FIELDS, "nodes": {"c": {"role": "controller"}}}
    write(folder, "bill.json", child | {"edges": {"c": {"stop": "ok", "output": {"total": 2}}}})

    def caller(field):
        stop = {"stop": "ok", "when": "true", "output": f"a.{field}"}
        return load(plan("a = bill()", stop, tools=[{"graph": "bill.json"}]))

    assert caller("total").run().output == 2
    with pytest.raises(GraphError, match="Did you mean 'total'"):
        caller("totl")


class Bill(BaseModel):
    total: Decimal = Field(alias="Total")
    reply: str = "Thanks."


@dataclass
class PlainBill:
    total: Decimal


@pytest.mark.parametrize("declared", [FIELDS, None])
def test_every_way_to_a_finished_run_gives_the_callers_type(declared, journal):
    whole, bill = giving({"total": "a"}, declared), Bill(Total=3)
    whole["policies"] = {"get": {"approve": True}}
    with agent_of(whole, output=Bill, journal=journal) as agent:
        run = agent.run({"x": 3})
        assert run.output is None
        run = agent.resume(run.id, {run.pending[0].id: APPROVE})
        *_, last = agent.stream({"x": 3}, run_id=run.id)
        assert [run.output, agent.get(run.id).output, last.run.output] == [bill] * 3
        assert run.reply == "Thanks."
        assert "Thanks." in run._repr_html_()
        assert agent.replay(run.id).difference is None


def test_other_types_and_a_node_of_an_app():
    assert agent_of(giving("b", None), output=tuple[str | int, ...]).run({"x": 1}).output == (1,)
    node = agent_of(giving({"total": "a"}), output=PlainBill).as_node(output=lambda run: run.output)
    assert node.invoke({"x": "2"}) == PlainBill(Decimal(2))


@pytest.mark.parametrize("declared", [{"sum": "int"}, None])
def test_a_type_that_the_graph_cannot_give_is_refused_before_any_run(declared):
    with pytest.raises(GraphError, match=r"lacks 'total'\.\s+It was loaded with output=Bill"):
        agent_of(giving({"sum": "a"}, declared), output=Bill)


def test_an_output_that_turns_out_not_to_fit_the_callers_type_names_its_run():
    with pytest.raises(RunError, match=r"Run r is done, but its output is no Bill: output\."):
        agent_of(giving("a", None), output=Bill).run({"x": {"total": "much"}}, run_id="r")


def test_a_model_is_an_input_and_its_secrets_stay_secret(folder):
    class Line(BaseModel):
        price: Decimal
        code: str = Field("line-secret", json_schema_extra={"secret": True})

    class Order(BaseModel):
        lines: list[Line]
        key: SecretStr = SecretStr("key-secret")
        pin: str = Field("pin-secret", json_schema_extra={"secret": True})

    get, inputs = scripted("get", 1), {"lines": "list[dict]", "key": "SecretStr", "pin": "str"}
    whole = plan("a = get([input.lines[0].price, input.pin])", input=inputs)
    with load(whole, tools=[get], journal="j.db") as agent:
        assert agent.run(Order(lines=[Line(price=2)])).status == "done"
    assert get.calls == [[2, "pin-secret"]]
    assert b"-secret" not in b"".join(file.read_bytes() for file in folder.iterdir())


class Login(BaseModel):
    note: str = "Use hunter2xyz."
    token: str = Field("hunter2xyz", json_schema_extra={"secret": True})


@pytest.mark.parametrize("declared", ["str", "SecretStr", {"type": "str", "secret": True}])
def test_a_models_secret_is_hidden_everywhere_and_can_be_given_again(declared, folder):
    get, steps = scripted("get", 1), {"a": {"call": "get(input.token)", "approve": True}}
    whole = plan(steps, input={"note": "str", "token": declared})
    with load(whole, tools=[get], journal="j.db") as agent:
        run = agent.run(Login())
    with load(whole, tools=[get], journal="j.db") as agent:
        agent.resume(run.id, {run.pending[0].id: APPROVE}, secrets={"token": "hunter2xyz"})
    assert get.calls == ["hunter2xyz"]
    assert b"hunter2" not in b"".join(file.read_bytes() for file in folder.iterdir())


class Size(Enum):
    LARGE = "large"


@pytest.mark.parametrize(
    ("declared", "value", "got"),
    [
        ("Literal['large']", Size.LARGE, "large"),
        ("str", Path("a.txt"), "a.txt"),
        ("dict", PlainBill(Decimal(1)), {"total": 1}),
        ("dict", RootModel[dict]({"a": 1}), {"a": 1}),
        ("list[int]", RootModel[list[int]]([1]), [1]),
        ("list[str]", [SecretStr("hunter2xyz")], ["hunter2xyz"]),
        ({"type": "list[SecretStr]", "secret": True}, ["hunter2xyz"], ["hunter2xyz"]),
        ("dict[str, str]", Login(note=""), {"note": "", "token": "hunter2xyz"}),
    ],
)
def test_an_input_is_taken_as_the_plain_value_that_it_becomes(declared, value, got):
    get = scripted("get")
    run = load(plan("a = get(input.x)", input={"x": declared}), tools=[get]).run({"x": value})
    assert (get.calls, "hunter2" in repr(run)) == ([got], False)


@pytest.mark.parametrize(("declared", "status"), [("list[int]", "done"), ("int", "escalated")])
def test_only_the_secret_itself_passes_for_any_type(declared, status):
    assert agent_of(giving("a", declared)).run({"x": [SecretStr("hunter2xyz")]}).status == status


class Tagged(BaseModel, strict=True):
    order_id: int = Field(alias="orderId")
    tags: Annotated[list[str], BeforeValidator(str.split)]
    size: Size = Size.LARGE


class Nothing(BaseModel):
    note: str = "none"


def test_a_type_is_as_lenient_as_pydantic_is():
    whole = giving({"orderId": 1, "tags": "f'{a}'", "size": "'large'"}, None)
    assert agent_of(whole, output=Tagged).run({"x": "a b"}).output == Tagged(orderId=1, tags="a b")
    assert agent_of(giving(None, None), output=Nothing).run({"x": 1}).output == Nothing()
    with pytest.raises(RunError, match="Fields go in the graph's file"):
        agent_of(whole, output={"a": "int"})


@pytest.mark.slow
def test_mypy_knows_the_types(folder):
    write(
        folder,
        "app.py",
        """
        from typing import Any, assert_type
        from pydantic import BaseModel
        from rolegraph import Agent, Run, load

        class Bill(BaseModel):
            total: int

        async def main(bare: Agent) -> Run:
            agent = load("g.yaml", output=Bill, journal="j.db")
            assert_type(agent.run(Bill(total=1)).output, Bill)
            assert_type((await agent.aresume("r")).output.total, int)
            assert_type(agent.get("r").output, Bill)
            assert_type(load("g.yaml").run({"x": 1}).output, Any)
            assert_type(bare.run().output, Any)
            return agent.run()
        """,
    )
    mypy = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", ROOT / ".mypy_cache", "app.py"]
    done = subprocess.run(mypy, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
