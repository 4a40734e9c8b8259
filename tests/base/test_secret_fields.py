"""What a type declares secret stays out of a run, wherever in the type it stands."""

import dataclasses
from collections.abc import Iterator
from typing import Annotated, Generic, NamedTuple, NotRequired, TypeVar

import pydantic
import pytest
from pydantic import BaseModel, Field, RootModel, SecretStr, computed_field, create_model
from support import plan
from typing_extensions import TypeAliasType, TypedDict

from rolegraph import load, tool

WORD, MARK = "hidden-word", {"secret": True}
Token = Annotated[str, Field(json_schema_extra=MARK)]
T = TypeVar("T")
PLAIN = {"user": "ada", "token": WORD}


class Typed(TypedDict):
    user: str
    token: NotRequired[Token]


class Page(TypedDict, Generic[T]):
    user: str
    token: list[T]


class Pair(NamedTuple):
    user: str
    token: Token


@pydantic.dataclasses.dataclass
class Checked:
    user: str
    token: str = Field(json_schema_extra=MARK)


@dataclasses.dataclass
class Record:
    user: str
    token: str = dataclasses.field(metadata=MARK)
    parent: "Record | None" = None


class Computed(BaseModel):
    user: str = "ada"

    @computed_field(json_schema_extra=MARK)
    @property
    def token(self) -> str:
        return WORD


class Login(BaseModel):
    user: str
    token: SecretStr = Field(alias="accessToken")


def model(kind, token):
    return create_model("Holder", user=str, token=kind)(user="ada", token=token)


def stored_in(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir())


def run_of(folder, annotation, result):
    def get() -> annotation:
        return result

    seen = []
    tools = {"get": tool(effect="read")(get), "use": lambda x: seen.append(x)}
    with load(plan("a = get()\nb = use(a)"), tools=tools, journal=folder / "j.db") as agent:
        run = agent.run()
    assert run.status == "done"
    assert WORD not in repr(run.results)
    assert WORD.encode() not in stored_in(folder)
    return run.results["a"], seen[0]


@pytest.mark.parametrize(
    ("annotation", "result"),
    [
        (object, model(Token | None, WORD)),
        (object, model(list[Token], [WORD])),
        (object, model(dict[str, tuple[int, Token]], {"a": (1, WORD)})),
        (object, model(TypeAliasType("Alias", set[Token]), {WORD})),
        (object, model(RootModel[list[Token]], [WORD])),
        (object, model(Typed, PLAIN)),
        (object, Checked(**PLAIN)),
        (object, Pair(**PLAIN)),
        (object, Computed()),
        (Typed, PLAIN),
        (Pair, ("ada", WORD)),
        (Page[Token], {"user": "ada", "token": [WORD]}),
        (Record | None, PLAIN),
        (dict[str, str] | Record, PLAIN),
        (Record, {"user": "ada", "parent": PLAIN}),
        (Iterator[Login], iter([PLAIN])),
        (Login, {"user": "ada", "accessToken": WORD}),
        (Login, PLAIN | {"url": "x://u:password@h"}),
    ],
)
def test_a_declared_secret_is_hidden_and_the_rest_is_not(tmp_path, annotation, result):
    shown, passed_on = run_of(tmp_path, annotation, result)
    assert "'ada'" in repr(shown)
    assert WORD in repr(passed_on)


def test_text_in_the_place_of_a_model_with_a_secret_is_hidden_whole(tmp_path):
    assert run_of(tmp_path, Login, f"token={WORD}")[1] == f"token={WORD}"


@pytest.mark.parametrize("token", [None, 5])
def test_the_other_members_of_a_union_stay_plain(tmp_path, token):
    shown, _ = run_of(tmp_path, object, model(Token | int | None, token))
    assert shown == {"user": "ada", "token": token}


def test_an_argument_that_holds_one_secret_has_its_others_hidden(tmp_path):
    seen = []

    @tool(effect="write", approve=True)
    def connect(login: Login):
        seen.append((login.user, login.token.get_secret_value()))

    steps = plan("a = connect({'user': 'ada', 'token': 'first'})")
    args = {"login": PLAIN | {"user": "x://u:password@h"}}
    edit = {"type": "edit", "edited_action": {"args": args}}
    with load(steps, tools=[connect], journal=tmp_path / "j.db") as agent:
        run = agent.run()
        agent.resume(run.id, {run.pending[0].id: edit})
    assert seen == [("x://u:password@h", WORD)]
    assert WORD.encode() not in stored_in(tmp_path)
