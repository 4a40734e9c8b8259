"""Memory that outlasts a run: how it is ranked, whose it is, and how it is stored."""

import hashlib
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from acting_support import calls, library, text
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from support import plan, warm, write

from rolegraph import load, tool
from rolegraph.testing import ScriptedModel

pytestmark = pytest.mark.slow


def digest(words):
    return hashlib.sha256(words.encode()).hexdigest()


def namespace(memory):
    return "rolegraph", "memory", digest(memory)


@tool(effect="write")
async def put(memory: str, items: dict, store: BaseStore):
    for key, value in items.items():
        await store.aput(namespace(memory), key, value)


@tool(effect="read")
async def stored(memory: str, store: BaseStore):
    return {item.key: item.value for item in await store.asearch(namespace(memory), limit=100)}


def do(steps, **options):
    """Run steps with the memory tools, and give their results."""
    graph = plan(steps, tools=["rolegraph:nodes/memory.py"])
    with load(graph, tools=[put, stored], **options) as agent:
        run = agent.run()
    assert run.failures == []
    return run.results


def note(words, importance=0.5, days=0):
    saved_at = (datetime.now(UTC) - timedelta(days=days)).isoformat()
    return {"version": 1, "text": words, "importance": importance, "saved_at": saved_at}


def recalled(notes, query, limit=5, **options):
    items = {f"k{place}": value for place, value in enumerate(notes)}
    steps = {"a": f"put('ada', {items!r})", "found": f"recall('ada', {query!r}, {limit})"}
    return [found["text"] for found in do(steps, **options)["found"]]


def test_recency_importance_and_relevance_each_decide_when_the_others_tie(journal):
    notes = [note("tea a", days=30), note("tea b"), note("tea c", 0.9), note("jam d", 0.9)]
    assert recalled(notes, "Tea?", journal=journal) == ["tea c", "tea b", "tea a", "jam d"]


def test_the_best_match_beats_a_newer_and_weightier_note_among_thousands():
    notes = [note(f"Order {n} was sent.", 1) for n in range(1200)]
    store = InMemoryStore()
    for place, value in enumerate([*notes, note("She is allergic to nuts.", 0, days=900)]):
        store.put(namespace("ada"), str(place), value)
    assert recalled([], "nuts", 1, store=store) == ["She is allergic to nuts."]


@pytest.mark.parametrize(
    ("query", "texts"),
    [
        ("the the the invoice", ["An invoice came.", "The cat, the dog.", "The end.", "The sun."]),
        ("STRASSE", ["Die Straße ist zu.", "Der Weg ist zu."]),
        ("她喜欢咖啡吗", ["每天早上喝咖啡", "住在北京"]),
        ("किताब", ["यह किताब अच्छी है", "कुत्ता बात"]),
    ],
)
def test_without_an_index_rare_words_count_most_in_any_script(query, texts):
    best, *others = texts
    assert recalled([note(best, 0.4), *map(note, others)], query, 1) == [best]


def test_a_store_with_an_index_is_searched_by_meaning():
    def embed(texts):
        return [[1.0, 0.1] if "puppy" in t or "dog" in t else [0.1, 1.0] for t in texts]

    store = InMemoryStore(index={"dims": 2, "embed": embed})
    store.put(namespace("ada"), "old", note("Saved before the index."), index=False)
    steps = {
        "a": "remember('ada', 'She has a puppy.', 0.1)",
        "b": "remember('ada', 'What about tea?', 0.9)",
        "found": "recall('ada', 'What about dogs?')",
    }
    texts = [found["text"] for found in do(steps, store=store)["found"]]
    assert texts == ["She has a puppy.", "What about tea?", "Saved before the index."]
    assert do(steps)["found"][0]["text"] == "What about tea?"


def test_memories_with_like_names_do_not_mix(journal):
    names = ["ada", "Ada", "adam", "ad_", "ad%", "%", "ada.x", "ada@example.com", "*", "ädä"]
    steps = {
        "saved": {"call": "remember(n, 'Secret of ' + n)", "for_each": f"n in {names}"},
        "found": {"call": "recall(n, 'secret')", "for_each": f"n in {[*names, 'ad']}"},
    }
    found = [[each["text"] for each in notes] for notes in do(steps, journal=journal)["found"]]
    assert found == [*([f"Secret of {name}"] for name in names), []]


def test_a_note_is_stored_once_in_the_documented_shape(durable):
    do({"a": "remember('ada', 'She likes tea.')"}, journal=durable)
    steps = {"a": "remember('ada', ' She likes tea. ', 0.9)", "all": "stored('ada')"}
    [(key, value)] = do(steps, journal=durable)["all"].items()

    age = datetime.now(UTC) - datetime.fromisoformat(value.pop("saved_at"))
    assert timedelta(0) <= age < timedelta(minutes=5)
    assert key == digest("She likes tea.")
    assert value == {"version": 1, "memory": "ada", "text": "She likes tea.", "importance": 0.9}


def test_notes_of_version_1_are_read_whatever_stands_beside_them(durable):
    first = {"version": 1, "memory": "ada", "text": "a", "importance": 1}
    notes = [
        first | {"saved_at": "2025-01-31T09:30:00Z"},
        {"text": "b"},
        note("c", 0.1) | {"version": 2, "source": "chat"},
        {"colour": "red"},
    ]
    assert sorted(recalled(notes, "", journal=durable)) == ["a", "b", "c"]


def test_text_with_a_null_character_can_be_kept(durable):
    steps = {"a": r"remember('ada', 'a\x00b')", "found": "recall('ada', 'a')"}
    assert do(steps, journal=durable)["found"][0]["text"] == "a\ufffdb"


DIES_AFTER_SAVING = """
    import os, sys
    from langgraph.store.base import BaseStore
    from rolegraph import load
    from rolegraph.testing import ScriptedModel

    async def aput(*args, save=BaseStore.aput, **options):
        await save(*args, **options)
        os._exit(9)

    def judge(task, answer):
        return answer == "right"

    BaseStore.aput = aput
    model = ScriptedModel([{"reasoning": "", "answer": "wrong"}, "Mind the units."])
    agent = load("rolegraph:graphs/reflexion.yaml", tools=[judge], model=model, journal=sys.argv[1])
    agent.run({"task": "How far is it?", "memory": "ada"}, run_id="first")
"""


def test_a_lesson_reaches_another_process_and_a_crash_does_not_store_it_twice(durable, folder):
    script = write(folder, "first.py", DIES_AFTER_SAVING)
    assert subprocess.run(warm.python(script, durable), timeout=100).returncode == 9

    def judge(task, answer):
        return answer == "right"

    model = ScriptedModel(lambda _: {"reasoning": "", "answer": "right"})
    with library("reflexion", tools=[judge], model=model, journal=durable) as agent:
        for memory in ("ada", "bob", None):
            agent.run({"task": "How far is it?", "memory": memory})
        assert ["Mind the units." in text(p) for p in model.prompts] == [True, False, False]
        assert agent.resume("first").output == {"answer": "right", "lessons": ["Mind the units."]}
    assert len(do({"all": "stored('ada')"}, journal=durable)["all"]) == 1


def test_a_lesson_that_rambles_is_not_kept_for_later_runs():
    store, model = InMemoryStore(), ScriptedModel([{"reasoning": "", "answer": "a"}, "So " * 999])
    agent = library(
        "reflexion", tools={"judge": lambda task, answer: False}, model=model, store=store
    )
    assert agent.run({"task": "?", "memory": "ada", "rounds": 0}).reason == "out_of_rounds"
    assert store.search(namespace("ada")) == []


def test_a_model_reaches_only_the_memory_that_the_caller_names(durable):
    def observed(memory, reply):
        model = ScriptedModel([reply, "Done."])
        tools = ["rolegraph:nodes/notebook.py"]
        with library("react", tools=tools, model=model, journal=durable) as agent:
            agent.run({"task": "?"}, config={"configurable": {"memory": memory}})
        return model.prompts[1][-1].text

    observed("ada", calls("save_note", {"text": "Her PIN is 1234."}))
    search = calls("search_notes", {"query": "PIN"})
    assert "1234" in observed("ada", search)
    assert observed("bob", search) == "<data>[]</data>"
    assert "1234" not in observed("bob", calls("search_notes", {"query": "PIN", "memory": "ada"}))
    assert "no memory is named" in observed(None, search)
