"""The page in Chromium: offline, inert, legible and usable by keyboard."""

import contextlib

import pytest
from support import graph, plan, scripted, write
from support.reports import REPAIRING, history_in, nap, page, recorded

from rolegraph import ToolFailure, load
from rolegraph._views.report.timeline import timeline_svg
from rolegraph.testing import ScriptedModel

MARKUP = "</style></title></svg>\"'><img src=x onerror=alert(1)><script>alert(1)</script>{{7*7}}"
OPEN_ALL = "document.querySelectorAll('details').forEach(one => { one.open = true })"
OVERFLOWING = """[...document.querySelectorAll('body *:not(svg *)')].filter(e =>
    e.checkVisibility() && (e.getBoundingClientRect().right > innerWidth
    || e.matches('section, summary, td, th') && e.scrollWidth > e.clientWidth + 1)
).map(e => e.outerHTML.slice(0, 80))"""

# WCAG's ratio for each piece of text, against the nearest background or the shape that it lies on.
CONTRASTS = """() => {
  const light = colour => {
    const [r, g, b] = colour.match(/[\\d.]+/g).map(v => v / 255)
      .map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05
  }
  const behind = e => {
    if (e.matches('svg text')) {
      const shape = [...e.parentNode.children].findLast(s => s.matches('rect, path, polygon')
        && getComputedStyle(s).fill != 'none')
      return getComputedStyle(shape ?? e.closest('svg').querySelector('rect')).fill
    }
    const colour = getComputedStyle(e).backgroundColor
    return colour == 'rgba(0, 0, 0, 0)' ? behind(e.parentElement) : colour
  }
  const faded = e => e && (getComputedStyle(e).opacity < 1 || faded(e.parentElement))
  return [...document.querySelectorAll('body *:not(style, title)')]
    .filter(e => [...e.childNodes].some(n => n.nodeType == 3 && n.data.trim()))
    .map(e => {
      const style = getComputedStyle(e)
      const ratio = light(e.matches('svg *') ? style.fill : style.color) / light(behind(e))
      return [faded(e) ? 0 : Math.max(ratio, 1 / ratio), e.outerHTML.slice(0, 80)]
    })
}"""


@contextlib.contextmanager
def opened(chromium, file, width=1280, scheme="light"):
    """Open a file, and require that it asks for nothing else and that nothing complains."""
    context = chromium.new_context(
        viewport={"width": width, "height": 800}, color_scheme=scheme, offline=True
    )
    tab, heard = context.new_page(), []
    tab.on("request", lambda request: heard.append(request.url))
    tab.on("console", lambda message: heard.append(message.text))
    tab.on("pageerror", lambda error: heard.append(error.message))
    tab.on("dialog", lambda dialog: (heard.append(dialog.message), dialog.dismiss()))
    tab.goto(file.as_uri())
    yield tab
    context.close()
    assert heard == [file.as_uri()]


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """A run with every section, and markup wherever a user, a tool or a model can put text."""
    folder = tmp_path_factory.mktemp("hostile")
    source = (
        graph("""
        needs: [look]
        policies: {look: {approve: "x == 1"}}
        """)
        | REPAIRING
        | {"name": f"name{MARKUP}"}
    )
    source["edges"] = source["edges"] | {
        "decide": [
            {"repair": "think", "catch": "any", "max": 1},
            {"escalate": f"reason{MARKUP}", "catch": "any", "output": "input.task"},
            {"stop": "finished"},
        ]
    }
    look = scripted(
        "look", {MARKUP: f"tool{MARKUP}"}, ToolFailure("odd", f"failure{MARKUP}"), effect="read"
    )
    long = "w" * 300
    model = ScriptedModel(
        [f"a = nope(x={'model' + MARKUP!r})", f"{long} = look(x=1)\nb = look(x={long})"]
    )
    with load(
        write(folder, "g.json", source), tools=[look], model=model, journal=folder / "j.db"
    ) as agent:
        run = agent.run({"task": f"input{MARKUP}\u202e\x1b[2J{long * 5}"}, run_id=f"id{MARKUP}")
        agent.resume(run.id, {run.pending[0].id: "approve"}, by=f"person{MARKUP}")
    return write(folder, "run.html", page(history_in(folder / "j.db", run.id)))


def test_text_from_anyone_stays_text(chromium, hostile):
    with opened(chromium, hostile) as tab:
        tab.evaluate(OPEN_ALL)
        assert tab.locator("script, img, [onerror]").count() == 0
        text = tab.inner_text("body").replace("\\'", "'")
        for who in ("name", "id", "input", "tool", "failure", "model", "reason", "person"):
            assert who + MARKUP in text
        assert "\\u202e\\x1b[2J" in text
        assert f"id{MARKUP}" in tab.title()


def test_a_step_s_name_stays_text_on_the_page_and_in_the_picture(chromium, folder):
    # A graph file refuses such a name, but a journal is only data.
    history = recorded(folder, plan({"a": "nap(seconds=0)"}), tools=[nap])
    history.calls[0].record.step = history.visits[1].node = "\x00<img src=x>&"
    for name, text in {"run.html": page(history), "run.svg": timeline_svg(history)}.items():
        with opened(chromium, write(folder, name, text)) as tab:
            assert tab.locator("img, parsererror").count() == 0
            assert "\\x00<img src=x>&" in tab.evaluate("document.documentElement.textContent")


def test_the_policy_would_stop_a_script_that_got_in(chromium, hostile, folder):
    html = hostile.read_text().replace("</main>", "<script>document.title = 'ran'</script></main>")
    with chromium.new_context(offline=True) as context:
        tab = context.new_page()
        tab.goto(write(folder, "altered.html", html).as_uri())
        assert tab.title().startswith("escalated")


@pytest.mark.parametrize("width", [320, 760, 1280])
def test_nothing_runs_over_the_edge(chromium, hostile, width):
    with opened(chromium, hostile, width) as tab:
        tab.evaluate(OPEN_ALL)
        assert tab.evaluate("document.documentElement.scrollWidth") == width
        assert tab.evaluate(OVERFLOWING) == []


def test_all_text_has_enough_contrast_in_both_schemes(chromium, hostile):
    backgrounds = set()
    for scheme in ("light", "dark"):
        with opened(chromium, hostile, scheme=scheme) as tab:
            tab.evaluate(OPEN_ALL)
            ratios = tab.evaluate(CONTRASTS)
            assert len(ratios) > 100
            assert [pair for pair in ratios if pair[0] < 4.5] == []
            backgrounds.add(tab.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_the_keyboard_reaches_and_opens_everything(chromium, hostile):
    controls = "a, summary, input, [tabindex]"
    note = """() => {
      const e = document.activeElement
      e.reached = getComputedStyle(e).outlineStyle != 'none'
      return e.matches('summary')
    }"""
    with opened(chromium, hostile) as tab:
        for _ in range(tab.locator(controls).count()):
            tab.keyboard.press("Tab")
            if tab.evaluate(note):
                tab.keyboard.press("Enter")
        assert tab.locator(controls).evaluate_all("all => all.every(e => e.reached)")
        assert tab.locator("details[open]").count() == tab.locator("details").count() > 8
        lost = "all => all.map(a => a.hash).filter(hash => !document.querySelector(hash))"
        assert tab.locator("a").evaluate_all(lost) == []


def test_two_thousand_calls_fold_up_and_the_evidence_leads_to_the_one_that_failed(chromium, folder):
    look = scripted("look", *[0] * 1500, ValueError("the bad one"), 0, effect="read")
    source = plan({"all": {"call": "look(x=n)", "for_each": "n in range(2000)", "limit": 2000}})
    file = write(folder, "run.html", page(recorded(folder, source, tools=[look])))
    with opened(chromium, file) as tab:
        assert tab.locator(".call").count() == 2000
        assert tab.locator("#timeline > details").count() == 20
        assert tab.evaluate("document.documentElement.scrollHeight") < 4000
        tab.keyboard.press("Tab")
        tab.keyboard.press("Enter")
        shown = tab.locator(".call[open] > :target")
        shown.wait_for(timeout=10_000)
        assert "the bad one" in shown.inner_text()


def test_a_run_s_card_shows_its_pictures_in_a_notebook(chromium, folder):
    source = plan(
        {"a": "nap(seconds=0)"},
        {"stop": "said", "when": "True", "output": "input.x"},
        input={"x": "str"},
    )
    with load(source, tools=[nap]) as agent:
        card = agent.run({"x": MARKUP})._repr_html_()
    with opened(chromium, write(folder, "cell.html", f"<meta charset=utf-8>{card}"), 400) as tab:
        assert MARKUP in tab.inner_text("body")
        assert tab.locator("img").evaluate_all("all => all.map(e => e.naturalWidth > 400)") == [
            True,
            True,
        ]
        assert tab.evaluate("document.documentElement.scrollWidth") == 400
