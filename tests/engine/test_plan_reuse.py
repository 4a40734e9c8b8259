"""A plan that served one run serves later runs of its kind, and holds nothing of the first."""

import random
import sqlite3
from contextlib import closing

import pytest
from pydantic import BaseModel
from support import APPROVE, cli, graph, write

from rolegraph import GraphError, ToolFailure, load, tool
from rolegraph.testing import ScriptedModel

GRAPH = """
    name: desk
    input:
      who: str
      kind: {type: str | None, default: billing}
      extra: {type: dict, default: {}}
    nodes:
      think: {role: planner, prompt: "Help {input.who}.", reuse: input.kind, with: {fee: 5}}
      act: {role: executor}
      decide: {role: controller}
    edges:
      think: act
      act: decide
      decide:
        - {repair: think, catch: [invalid, closed], max: 2}
        - {escalate: odd, when: input.who == 'odd'}
        - {stop: lost, catch: lost}
        - {stop: helped, output: think.reused}
"""
PLAN = "hers = find(who=input.who)\ndone = pay(to=hers.id, amount=fee)"
KEPT = {"find_1": "find(who=input.who)", "pay_1": "pay(to=find_1.id, amount=fee)"}


class Order(BaseModel):
    id: str


class Account(BaseModel):
    id: str
    orders: list[Order]
    balances: dict[str, int]


class Address(BaseModel):
    street: str


class Desk:
    """Tools that note their calls, and a model that gives whichever replies are next."""

    def __init__(self):
        self.calls, self.replies = [], []
        self.model = ScriptedModel(lambda _: self.replies.pop(0))

        @tool(effect="read")
        async def find(who: str) -> Account:
            if who in ("closed", "lost"):
                raise ToolFailure(who)
            orders = [Order(id=f"{who}-{n}") for n in range(3)]
            return Account(id=f"{who}-id", orders=orders, balances={who: ord(who[0]), "eur": 2})

        @tool(effect="write")
        async def pay(to: str, amount: int):
            self.calls.append((to, amount))

        @tool(effect="write")
        async def send(what=None, home: Address | None = None, **more):
            self.calls.append((what, home, more))

        self.tools = [find, pay, send]

    def open(self, text=GRAPH, journal=None, **top):
        self.agent = load(graph(text) | top, tools=self.tools, model=self.model, journal=journal)
        return self.agent

    def run(self, who, *replies, input=None, **options):
        self.replies[:] = replies
        run = self.agent.run({"who": who} | (input or {}), **options)
        assert self.replies == []
        return run


@pytest.fixture
def desk():
    desk = Desk()
    desk.open()
    yield desk
    desk.agent.close()


@pytest.fixture
def journal(desk, tmp_path):
    desk.open(journal=tmp_path / "runs.db")
    return tmp_path / "runs.db"


def test_a_later_run_of_a_kind_calls_no_model_and_has_its_own_values(desk):
    first, later = desk.run("ada", PLAN), desk.run("bob")

    assert desk.calls == [("ada-id", 5), ("bob-id", 5)]
    assert [(run.output, run.usage.model_calls) for run in (first, later)] == [
        (False, 1),
        (True, 0),
    ]
    assert "other tasks of its kind" in desk.model.prompts[0][0].text


def test_each_kind_and_each_tenant_has_its_own_plan(desk):
    desk.run("ada", PLAN, tenant="acme")

    assert desk.run("bob", PLAN, tenant="other").output is False
    assert desk.run("bob", PLAN).output is False
    assert desk.run("bob", PLAN, tenant="acme", input={"kind": "returns"}).output is False
    assert desk.run("bob", tenant="acme").output is True


@pytest.mark.parametrize("kind", [None, ""])
def test_a_task_with_no_kind_neither_leaves_a_plan_nor_takes_one(desk, kind):
    runs = [desk.run(who, PLAN, input={"kind": kind}) for who in ("ada", "bob")]

    assert [run.output for run in runs] == [False, False]
    assert "other tasks of its kind" not in desk.model.prompts[0][0].text


def test_a_plan_outlasts_its_process_but_not_its_version_of_the_graph(desk, journal):
    desk.run("ada", PLAN)
    desk.agent.close()
    with desk.open(GRAPH.replace("Help", "Serve"), journal):
        assert desk.run("bob", PLAN).output is False
    desk.open(journal=journal)
    assert desk.run("bob").output is True


@pytest.mark.parametrize(
    ("who", "replies"),
    [
        ("odd", [PLAN]),
        ("lost", [PLAN]),
        ("ada", ["a = nothing()", PLAN]),
        ("ada", ["Answer: Nothing to do."]),
        ("ada", ["a = find(who=input.who)\nAnswer: It is Ada's."]),
    ],
    ids=["escalated", "not run to its end", "repaired", "no steps", "an answer too"],
)
def test_a_plan_is_kept_only_if_it_ran_whole_in_a_run_that_was_done_without_repair(
    desk, who, replies
):
    assert desk.run(who, *replies).status == ("escalated" if who == "odd" else "done")
    assert desk.run("bob", PLAN).output is False


def test_a_reused_plan_that_leads_to_a_repair_is_shown_to_the_model_and_dropped(desk):
    desk.run("ada", PLAN)
    assert desk.run("closed", "a = pay(to=input.who, amount=fee)").reason == "helped"

    assert KEPT["pay_1"] in desk.model.prompts[-1][-1].text
    assert desk.run("bob", PLAN).output is False


def test_a_plan_that_fails_its_check_gives_way_to_the_models(desk, journal):
    desk.run("ada", PLAN)
    desk.agent.close()

    @tool(effect="write")
    def pay(account: str, amount: int):
        desk.calls.append(account)

    desk.tools[1] = pay
    desk.open(journal=journal)
    assert desk.run("bob", PLAN.replace("to=", "account="), run_id="r").output is False
    assert desk.run("cy").output is True
    assert desk.calls[1:] == ["bob-id", "cy-id"]
    assert "dropped the kept plan of think: Step" in cli("show", "r", "--journal", journal).stdout


@pytest.mark.parametrize("steps", ["{", "[1]", '{"a": 1}', "{}", '{"a": "pay(\'ada\', 9)"}'])
def test_a_row_that_is_damaged_or_holds_a_value_is_never_run(desk, journal, steps):
    desk.run("ada", PLAN)
    desk.agent.close()
    with closing(sqlite3.connect(journal)) as db, db:
        db.execute("UPDATE rolegraph_plans SET steps = ?", [steps])

    assert [desk.run("bob", PLAN).output, desk.run("cy").output] == [False, True]
    assert desk.calls[1:] == [("bob-id", 5), ("cy-id", 5)]


def test_rules_and_approvals_bind_a_reused_plan(desk):
    policy = {"require": {"it is not Eve": "to != 'eve-id'"}, "approve": "to == 'bob-id'"}
    desk.open(policies={"pay": policy})
    desk.run("ada", PLAN)

    assert desk.run("eve").reason == "refused"
    waiting = desk.run("bob")
    assert desk.calls == [("ada-id", 5)]
    assert desk.agent.resume(waiting.id, {waiting.pending[0].id: APPROVE}).output is True


def test_forgetting_a_run_takes_the_plan_that_it_left(desk):
    desk.run("ada", PLAN, labels={"customer": "ada"})
    desk.run("bob", labels={"customer": "bob"})

    desk.agent.forget({"customer": "bob"})
    assert desk.run("cy").output is True
    desk.agent.forget({"customer": "ada"})
    assert desk.run("cy", PLAN).output is False


LAPS = GRAPH.replace(
    "- {stop: lost, catch: lost}", "- {continue: think, when: meta.lap < 1, max: 1}"
)


def test_a_plan_is_reused_in_each_lap_unless_the_first_run_needed_two(desk):
    desk.open(LAPS)
    desk.run("ada", PLAN, "a = find(who=input.who)")
    desk.run("bob", PLAN, PLAN.replace("hers", "his"))

    assert desk.run("cy").usage.model_calls == 0
    assert desk.calls[-2:] == [("cy-id", 5)] * 2


def test_a_sub_agents_plan_is_kept_by_its_callers_ending_and_dropped_by_its_repair(desk, tmp_path):
    write(tmp_path, "desk.yaml", graph(GRAPH) | {"needs": ["find", "pay"]})
    top = graph("""
        tools: [{graph: desk.yaml}]
        input: {who: str}
        nodes:
          plan: {role: planner, steps: "reused = desk(who=input.who)"}
          act: {role: executor}
          decide: {role: controller}
        edges:
          plan: act
          act: decide
          decide:
            - {escalate: unhappy, when: input.who == 'sad'}
            - {repair: plan, when: input.who == 'fussy', max: 1}
            - {stop: happy, output: reused}
    """)
    desk.agent = load(write(tmp_path, "top.yaml", top), tools=desk.tools, model=desk.model)
    runs = [desk.run("sad", PLAN), desk.run("ada", PLAN), desk.run("bob"), desk.run("fussy")]
    runs.append(desk.run("cy", PLAN))

    assert [run.output for run in runs] == [None, False, True, True, False]
    assert [desk.agent.replay(run.id).difference for run in runs] == [None] * 5


@pytest.mark.parametrize(
    "arguments",
    [
        "a.orders[0].id",
        "a['id']",
        "a.balances[input.who]",
        "[order.id for order in a.orders]",
        "[a.id, input.who]",
        "home={'street': a.id}",
        "**{'what': a.id}",
        "{input.who: fee}",
    ],
)
def test_a_reused_plan_makes_the_calls_that_the_models_own_would(desk, arguments):
    plan = f"a = find(input.who)\nb = send({arguments})"
    desk.run("ada", plan)
    assert desk.run("bob").output is True
    desk.run("bob", plan, input={"kind": None})

    assert desk.calls[0] != desk.calls[1] == desk.calls[2]


def test_a_mappings_key_may_be_read_where_the_kind_names_it(desk):
    desk.open(GRAPH.replace("reuse: input.kind", "reuse: keys(input.extra)"))
    desk.run("ada", "a = send(input.extra.note)", input={"extra": {"note": "one"}})
    desk.run("bob", input={"extra": {"note": "two"}})

    assert [what for what, *_ in desk.calls] == ["one", "two"]


def test_a_step_keeps_its_name_only_if_the_prompt_has_it(desk):
    desk.open(GRAPH.replace("Help", "Call the payment done. Help"))
    desk.run("ada", PLAN)
    assert list(desk.run("bob").results) == ["find_1", "done"]


# Where a model may put a run's word W, its number N, or its choice B of true or false.
HIDING = [
    *("'W'", "N", "-N", "N.5", "B", "b'W'", "f'W{a.id}'", "f'{fee:N}'", "a.id + 'W'", "fee * N"),
    *("[a.id, 'W']", "{'W': a.id}", "{a.id: 'W'}", "W=a.id", "**{'W': a.id}", "fee, W=fee"),
    *("a.balances.W", "a.balances['W']", "input.extra.W", "input.extra['W']", "has(a.balances.W)"),
    *("a.id if B else fee", "a.id[:N]", "a.id == 'W'", "a.id or 'W'", "str(N)", "join(['W'])"),
    *("[o.id for o in a.orders if o.id != 'W']", "['W' for o in a.orders]", "[o for o in [N]]"),
    *("[W.id for W in a.orders]", "{o.id: N for o in a.orders}", "home={'street': 'W'}"),
    *("a.id  # W\n", "a.orders[N % 3].id", "a.orders[I].id", "fee + SUM"),
]
HARMLESS = ["a.id", "input.who", "fee", "[a.id, fee]", "[o.id for o in a.orders]"]


def plan_for(form, names, word, number):
    parts = {"W": word, "N": str(number), "B": str(number % 2 == 0), "I": str(1 + number % 2)}
    text = f"a = find(who=input.who)\nb = send({form})".replace("SUM", "+".join(["fee"] * number))
    text = "".join(parts.get(letter, letter) for letter in text)
    return text.replace("b = ", f"for_{word} = ") + f"  # {word}" if names else text


@pytest.mark.parametrize("seed", range(3))
def test_a_run_does_the_same_whatever_values_the_run_before_it_had(seed):
    """A model writes one form with each run's own values. Bob's run follows one of two others."""
    chance, reused = random.Random(seed), 0
    for form in HARMLESS + HIDING[seed::3]:
        names, seen = chance.random() < 0.5, []
        number = chance.randrange(3, 30)
        for earlier in (number, number + 1):
            word, desk = "".join(chance.choices("cdfghjklmpqrstvxz", k=8)), Desk()
            with desk.open() as agent:
                for who, own in ((word, earlier), ("bob", 2)):
                    desk.calls[:], desk.replies[:] = [], [plan_for(form, names, who, own)]
                    events = list(agent.stream({"who": who, "extra": {who: own}}))
                    assert events[-1].run.reason == "helped", (form, events[-1])
            assert word not in repr(events), form
            seen.append(desk.calls)
            reused += events[-1].run.output
        assert seen[0] == seen[1], form
    assert reused >= 2 * len(HARMLESS)


def test_show_tells_what_became_of_a_plan_and_writes_it_as_a_file_that_runs(desk, journal, folder):
    desk.run("ada", "a = find(who='ada')", run_id="unfit")
    desk.run("ada", PLAN, run_id="first")
    desk.run("bob", run_id="later")

    def show(run, *flags):
        return cli("show", run, "--journal", journal, *flags).stdout

    assert "the plan cannot be reused: `'ada'` is not a reference" in show("unfit")
    assert "kept the plan of think for later runs" in show("first")
    assert "think (planner): reuses the plan find_1, pay_1" in show("later")
    assert "reused from an earlier run" in show("later", "--html", "-")
    assert graph(show("first", "--plan")) == graph(show("later", "--plan")) == {"steps": KEPT}

    write(folder, "plan.yaml", show("later", "--plan"))
    written = graph(GRAPH.replace(", output: think.reused", ""))
    written["nodes"]["think"] = {"role": "planner", "plan": "plan.yaml", "with": {"fee": 7}}
    with load(write(folder, "desk.yaml", written), tools=desk.tools) as agent:
        agent.run({"who": "cy"})
    assert desk.calls[-1] == ("cy-id", 7)


def test_show_says_when_a_run_has_no_plan_to_write(desk, journal):
    desk.run("ada", "Answer: Hello.", run_id="r")
    assert "no plan that a model wrote" in cli("show", "r", "--journal", journal, "--plan").stderr


def test_a_run_that_reused_a_plan_becomes_a_scenario_that_passes(desk, folder):
    text = graph(GRAPH.replace(", output: think.reused", "")) | {"needs": ["find", "pay"]}
    file = write(folder, "desk.yaml", text)
    desk.agent = load(file, tools=desk.tools, model=desk.model, journal="runs.db")
    desk.run("ada", PLAN)
    desk.run("bob", run_id="later")

    write(folder, "desk.test.yaml", cli("show", "later", "--journal=runs.db", "--scenario").stdout)
    result = cli("test", "desk.test.yaml")
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("reuse: input.kind", "reuse: input.knd", "Did you mean 'kind'"),
        ("reuse: input.kind", "reuse: route.label", "route"),
        ('prompt: "Help {input.who}."', "steps: {}", "`reuse` means nothing without a `prompt`"),
        ("reuse: input.kind", "reuse: input.kind, native: true", "Set `native: false`"),
    ],
)
def test_a_reuse_that_cannot_work_is_refused_as_the_graph_loads(desk, old, new, said):
    with pytest.raises(GraphError, match=said):
        desk.open(GRAPH.replace(old, new))


def test_the_bounds_are_those_of_a_run_that_finds_no_plan(desk):
    without = GRAPH.replace("reuse: input.kind, ", "").replace(", output: think.reused", "")
    assert desk.agent.check().bounds == desk.open(without).check().bounds


def test_a_drawing_says_by_what_a_planner_reuses(desk):
    assert "reuses plans by input.kind" in str(desk.agent.draw())


@pytest.mark.parametrize(
    "thrice",
    ["a = send(input.who)\nb = send(what=input.who)\nc = send(input.who)", "a = send([fee, fee])"],
)
def test_a_quantity_that_is_written_as_a_repeat_is_not_carried_over(desk, thrice):
    desk.run("ada", thrice)
    desk.calls.clear()
    desk.run("bob", "a = send(input.who)")
    assert desk.calls == [("bob", None, {})]


def test_a_reused_plan_needs_the_approval_that_the_models_would(desk):
    desk.open("""
        input: {who: str, note: {type: str, default: ""}}
        nodes:
          deposit: {role: executor, steps: {first: "pay(input.who, 1)"}}
          think: {role: planner, prompt: "{input.note}", reuse: "'rest'", with: {fee: 5}}
          act: {role: executor}
        edges:
          deposit: {ask: think, say: "And the rest?", for: note}
          think: act
          act: {stop: paid}
    """)
    desk.replies.append("rest = pay(input.who, fee)")
    for who, model_calls in (("ada", 1), ("bob", 0)):
        run = desk.agent.run({"who": who})
        run = desk.agent.resume(run.id, {run.pending[0].id: "Pay it."})
        assert ([it.kind for it in run.pending], run.usage.model_calls) == (
            ["approval"],
            model_calls,
        )
        desk.agent.resume(run.id, {run.pending[0].id: APPROVE})
