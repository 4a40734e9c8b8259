"""`certain` and `idempotent_for`, as a graph is loaded and checked."""

import jsonschema
import pytest
from support import Bank, cli, plan, scripted

from rolegraph import GraphError, load


@pytest.mark.parametrize(
    ("options", "policy", "advice"),
    [
        ({"certain": ["CardError"]}, {}, r"(?s)'CardError', not an exception's class.*certain=\["),
        ({"certain": KeyError("card")}, {}, "not an exception's class"),
        ({"idempotent_for": "a day"}, {}, r"(?s)@tool of pay.*`idempotent_for`.*23h.*forever"),
        ({}, {"idempotent_for": -1}, "not a duration"),
        ({}, {"idempotent_for": True}, "not a duration"),
        ({}, {"idempotent_for": "23 hours"}, "not a duration"),
        ({}, {"idempotent_for": None}, "is empty"),
        ({}, {"certain": ["CardError"]}, r"Write it as @tool\(certain="),
    ],
)
def test_a_wrong_value_says_what_to_write(options, policy, advice):
    with pytest.raises(GraphError, match=advice):
        load(plan("a = pay(5)", policies={"pay": policy}), tools=[Bank().keyed(**options)])


@pytest.mark.parametrize(
    ("pay", "warns"),
    [
        (Bank().keyed(idempotent_for="23h", certain=[]), False),
        (Bank().keyless(idempotent_for="23h"), True),
        (scripted("pay", effect="read", certain=[KeyError]), True),
    ],
)
def test_check_warns_of_an_option_that_does_nothing(pay, warns):
    report = load(plan("a = pay(5)"), tools=[pay]).check()
    assert ("no-effect" in [problem.code for problem in report.problems]) == warns


def test_the_schema_takes_each_form_of_a_lifetime():
    schema = cli("schema", "--json").data
    for lifetime in ("23h", 3600, "forever", "23 * 3600"):
        graph = plan("a = pay(5)", policies={"pay": {"idempotent_for": lifetime}})
        jsonschema.validate(graph, schema)
        load(graph, tools=[Bank().keyed()])
