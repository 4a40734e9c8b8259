"""Small graphs that wait."""

from support import plan

LEADS = {"group": "leads", "count": 2}


def then_pay(edge, steps="paid = pay(5)", **top):
    """A controller takes one edge to a plan, whose ending gives `state.seen`."""
    graph = plan(steps, {"stop": "finished", "when": True, "output": "state.seen"}, **top)
    graph["nodes"] = {"gate": {"role": "controller"}} | graph["nodes"]
    graph["edges"]["gate"] = [edge]
    return graph | {"state": {"seen": "None"}}


def timer(after="3d", **top):
    return then_pay({"wait": "plan", "after": after}, **top)


def event(name="landed", timeout="7d", **top):
    edge = {"wait": "plan", "event": name, "timeout": timeout, "set": {"seen": "event"}}
    return then_pay(edge, **top)


def approved(terms, *edges, **top):
    return plan({"paid": {"call": "pay(200)", "approve": terms}}, *edges, **top)


def question(**more):
    ask = {"ask": "plan", "say": "How much?", "for": "n", "max": 1} | more
    graph = then_pay(ask, "paid = pay(input.n)", input={"n": "int | None"})
    graph["edges"]["gate"] += [{"stop": "unanswered", "catch": "expired"}, {"stop": "spent"}]
    return graph
