import threading
import warnings
from decimal import Decimal
from typing import Annotated

import pytest
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import (
    BaseTool,
    InjectedToolArg,
    InjectedToolCallId,
    StructuredTool,
    Tool,
    ToolException,
    tool,
)
from langgraph.prebuilt import InjectedState, InjectedStore, ToolRuntime
from langgraph.store.base import BaseStore
from langgraph.types import Command
from pydantic import AliasChoices, AliasPath, BaseModel, Field
from pydantic.alias_generators import to_camel
from support import plan, write

from rolegraph import GraphError, load


@tool
def remember(
    amount: Decimal,
    store: Annotated[BaseStore, InjectedStore()],
    config: RunnableConfig,
    runtime: ToolRuntime[dict],
    tenant: Annotated[str, InjectedToolArg],
) -> dict:
    """Store an amount."""
    store.put(("amounts",), "last", {"amount": str(amount)})
    last = runtime.store.get(("amounts",), "last").value
    return last | {"who": runtime.context["who"], "tenant": tenant, "tags": config["tags"][:1]}


def test_injected_arguments_are_filled_and_a_result_keeps_its_structure():
    agent = load(plan("a = remember(0.10)"), tools=[remember])
    run = agent.run(
        context={"who": "Ada"}, config={"configurable": {"tenant": "acme"}, "tags": ["mine"]}
    )
    assert run.results["a"] == {"amount": "0.10", "who": "Ada", "tenant": "acme", "tags": ["mine"]}


def test_a_plan_cannot_fill_an_injected_argument():
    with pytest.raises(GraphError, match="takes no argument 'tenant'"):
        load(plan("a = remember(1, tenant='other')"), tools=[remember])


@tool(response_format="content_and_artifact")
async def search(query: str):
    """Search."""
    return "One hit.", [{"id": 7}]


@tool(response_format="content_and_artifact")
def with_id(id: Annotated[str, InjectedToolCallId]):
    """Give the call's id."""
    return {"length": len(id)}, "kept"


class Shout(BaseTool):
    name: str = "shout-it"
    description: str = "Shout."

    def _run(self, text: str, times: int = 1):
        return text.upper() * times


SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
described = StructuredTool(name="described", args_schema=SCHEMA, func=lambda n: n + 1)


def test_artifacts_subclasses_and_json_schemas():
    steps = (
        "a = search('x')\nb = described(a.artifact[0].id)\nc = shout_it(a.content)\nd = with_id()"
    )
    results = load(plan(steps), tools=[search, described, Shout(), with_id]).run().results
    assert (results["b"], results["c"]) == (8, "ONE HIT.")
    assert results["d"] == {"content": {"length": 32}, "artifact": "kept"}


def test_an_error_that_a_tool_would_word_for_a_model_is_a_failure():
    def refuse():
        raise ToolException("No such city.")

    handled = StructuredTool.from_function(refuse, description="Refuse.", handle_tool_error=True)
    [failure] = load(plan("a = refuse()"), tools=[handled]).run().failures
    assert (failure.kind, failure.message) == ("error", "No such city.")


def test_a_file_gives_its_langchain_tools_with_policies_and_idempotency_keys(folder):
    text = '''
        from langchain_core.tools import tool
        keys = []

        @tool
        def pay(amount: int, idempotency_key: str) -> list:
            """Pay."""
            keys.append(idempotency_key)
            if len(keys) == 1:
                raise TimeoutError
            return keys

        pay.metadata = {"rolegraph": {"effect": "write", "retry": 1}}
    '''
    write(folder, "tools.py", text)
    first, second = load(plan("a = pay(5)", tools=["tools.py"])).run().results["a"]
    assert first == second


def test_blocking_tools_run_as_wide_as_the_executor():
    together = threading.Barrier(40, timeout=20)
    meet = StructuredTool.from_function(lambda i: together.wait(), name="meet", description="Meet.")
    run = load(plan({"a": {"call": "meet(i)", "for_each": "i in range(40)"}}), tools=[meet]).run()
    assert sorted(run.results["a"]) == list(range(40))


def test_a_tool_that_needs_a_graphs_state_is_refused_with_the_reason():
    @tool
    def peek(state: Annotated[dict, InjectedState]):
        """Peek."""

    with pytest.raises(GraphError, match="InjectedState"):
        load(plan({}), tools=[peek])


@pytest.mark.parametrize(
    ("field", "config"),
    [
        ({"alias": "toAccount"}, {}),
        ({"alias": "toAccount"}, {"serialize_by_alias": True, "extra": "forbid"}),
        ({"alias": "toAccount"}, {"validate_by_alias": False}),
        ({"validation_alias": "toAccount"}, {}),
        ({"validation_alias": AliasChoices(AliasPath("to", 0), "toAccount")}, {}),
        ({"validation_alias": AliasPath("to", "account")}, {}),
        ({}, {"alias_generator": to_camel}),
        ({"exclude": True}, {}),
        ({"alias": "memo"}, {"alias_generator": str.upper}),
    ],
)
def test_a_tool_gets_the_argument_that_was_approved_whatever_its_alias(field, config):
    class Args(BaseModel, **config):
        to_account: str = Field("ours", **field)
        memo: str = "none"

    def pay(to_account="lost", memo="lost"):
        return [to_account, memo]

    given = StructuredTool(name="pay", args_schema=Args, func=pay)
    agent = load(
        plan("a = pay(to_account='ada')", policies={"pay": {"approve": True}}), tools=given
    )
    run = agent.run()
    assert run.pending[0].args == {"to_account": "ada", "memo": "none"}
    assert agent.resume(run.id, {run.pending[0].id: "approve"}).results["a"] == ["ada", "none"]
    assert load(plan("a = pay(to_account='ada')"), tools=given).run().results["a"] == [
        "ada",
        "none",
    ]


def test_a_plan_may_write_an_alias_and_a_policy_still_reads_the_name():
    class Payee(BaseModel):
        bank_code: str = Field("ours", alias="bankCode")

    class Args(BaseModel):
        to: Payee = Field(alias="payTo")

    tools = [StructuredTool(name="pay", args_schema=Args, func=lambda to: to.bank_code)]
    steps = "a = pay(payTo={'bankCode': 'x'})\nb = pay(to={'bank_code': 'y'})"
    agent = load(plan(steps, policies={"pay": {"approve": "to.bank_code == 'x'"}}), tools=tools)
    run = agent.run()
    assert agent.resume(run.id, {run.pending[0].id: "approve"}).results == {"a": "x", "b": "y"}
    with pytest.raises(GraphError, match="'to' is given twice"):
        load(plan("a = pay(to={}, payTo={})"), tools=tools)


def test_arguments_that_langchain_would_take_for_its_own_arrive():
    @tool
    async def deploy(type: str, config: dict | None = None, note: str = None):  # noqa: RUF013
        """Deploy."""
        return [type, config, note]

    run = load(plan("a = deploy('tool_call', config={'n': 1})"), tools=[deploy]).run()
    assert run.results == {"a": ["tool_call", {"n": 1}, None]}


def test_a_tool_of_one_text_and_one_with_a_model_of_pydantic_1():
    with warnings.catch_warnings(action="ignore"):
        from pydantic import v1

    class Args(v1.BaseModel):
        count: int = v1.Field(0, alias="howMany")

    old = StructuredTool(name="old", args_schema=Args, func=lambda count: count)
    tools = [old, Tool("upper", str.upper, "Shout.")]
    run = load(plan("a = old(howMany='2')\nb = upper('x')"), tools=tools).run()
    assert run.results == {"a": 2, "b": "X"}


@pytest.mark.parametrize("result", [Command(goto="x"), [Command(update={})], {"a": Command()}])
def test_a_command_is_a_failure_and_its_write_is_not_made_again(result):
    made = []

    @tool
    def hand_over():
        """Hand over."""
        made.append(1)
        return result

    agent = load(plan("a = hand_over()", policies={"hand_over": {"key": "k"}}), tools=[hand_over])
    assert "LangGraph Command" in agent.run().failures[0].message
    agent.run()
    assert made == [1]
