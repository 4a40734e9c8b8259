import datetime as dt
from decimal import Decimal

import pytest

from rolegraph import GraphError, load

INPUT = {
    "price": Decimal("19.99"),
    "day": dt.date(2024, 2, 29),
    "cart": {"items": [{"n": 2, "name": "b"}, {"n": 1, "name": "a"}], "odd key": None},
    "text": "{input.price} + 1",
}


def evaluate(expression):
    graph = {
        "input": dict.fromkeys(INPUT, "Any"),
        "nodes": {"see": {"role": "observer", "facts": {"it": expression}}},
        "edges": {"see": {"stop": "seen", "output": "see.it"}},
    }
    return load(graph).run(INPUT)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("1 + 2 * 3 ** 2 - 7 // 2 % 2", 18),
        ("1 < 2 <= 2 != 3", True),
        ("0 or '' or 'last'", "last"),
        ("false and input.cart.nothing", False),
        ("'yes' if input.cart.items else 'no'", "yes"),
        ("input.cart.items[-1].name", "a"),
        ("input.cart['odd key'] is None", True),
        ("[i.n * k for i in input.cart.items if i.n > 1 for k in range(3)]", [0, 2, 4]),
        ("{i.name: i.n for i in input.cart.items}", {"b": 2, "a": 1}),
        ("[a + b for a, b in zip([1, 2], [3, 4])][::-1]", [6, 4]),
        ("{**{'a': 1}, 'b': (1, 2)}", {"a": 1, "b": [1, 2]}),
        ("sorted(input.cart.items, key='n')[0].name", "a"),
        ("max(input.cart.items, key='n').name", "b"),
        ("min([], default=7)", 7),
        ("sum(i.n for i in input.cart.items)", 3),
        ("join([upper(i.name) for i in input.cart.items], ', ')", "B, A"),
        ("f'{input.price:.1f} for {len(input.cart.items)!r}'", "20.0 for 2"),
        ("[has(input.cart.items), has(input.cart.x.y), has(input.cart.items[5])]", [1, 0, 0]),
        ("(date('2024-03-01') - input.day).days", 1),
        ("input.text", "{input.price} + 1"),
        ("input.price + 0.10", Decimal("20.09")),
        ("input.price * (1 - 0.07)", Decimal("18.5907")),
        ("input.price - -0.01000000000000000001", Decimal("20.00000000000000000001")),
        ("input.price == 19.99 and input.price in [19.99] and input.price >= 19.99", True),
        ("sum([input.price, 0.01])", Decimal("20.00")),
        ("0.1 + 0.2", 0.1 + 0.2),
        ({"a": "input.day", "b": [1, "2 + 2", None]}, {"a": INPUT["day"], "b": [1, 4, None]}),
    ],
)
def test_an_expression_has_its_value(expression, value):
    run = evaluate(expression)
    assert (run.failures, run.output) == ([], value)
    assert type(run.output) is type(value)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("input.cart.itmes", "Did you mean 'items'?"),
        ("input.cart.items[2]", "has 2 items"),
        ("input.text.__class__", "has no field '__class__'"),
        ("input.day.today", "has no field 'today'"),
        ("input.price / 0", "division by zero"),
        ("'a' < 1", "not supported"),
        ("9 ** 9 ** 9", "4,000 digits"),
        ("'ab' * 10 ** 10", "operations"),
        ("range(10 ** 12)", "operations"),
        ("[[[0] * 1000] * 1000] * 1000", "operations"),
        ("str([[[0] * 1000] * 1000] * 1000)", "operations"),
        ("f'{1:99999999999}'", "too wide"),
        ("'%9999999999d' % 1", "f-string"),
        ("int(Decimal('1e999999'))", "4,000 digits"),
    ],
)
def test_an_expression_without_a_value_fails_its_node_with_the_cause(expression, cause):
    run = evaluate(expression)
    assert (run.status, run.reason) == ("escalated", "error")
    assert cause in run.failures[0].message


@pytest.mark.parametrize(
    ("expression", "advice"),
    [
        ("__import__('os')", "not a function of expressions"),
        ("input.text.lower()", "Write lower(input.text)"),
        ("lambda: 1", "not allowed"),
        ("(x := 1)", "not allowed"),
        ("1) + (2", "cannot be read"),
        ("input.text is 'a'", "Use `==`"),
        ("input.price > 1 && true", "Write `and`"),
        ("\u201cyes\u201d", "curly quotes"),
        ("thanks a lot", "plain text needs quotes"),
        ("thanks", "If it is text"),
        ("price", "Did you mean 'input.price'?"),
        ("-" * 5000 + "1", "nested"),
        ("input" + ".a" * 5000, "nested"),
    ],
)
def test_what_is_outside_the_language_is_refused_at_load(expression, advice):
    with pytest.raises(GraphError) as raised:
        evaluate(expression)
    assert advice in str(raised.value)
