"""What waits for a person, and what they say to it."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from rolegraph._base.diagnostics import plural
from rolegraph._journal.tokens import Person
from rolegraph._server import forms
from rolegraph._server.access import Caller, Form
from rolegraph._server.bodies import parsed, status_of
from rolegraph._server.cards import Ask, Card, card_of
from rolegraph._server.rendering import go_to, page
from rolegraph._server.service import Service
from rolegraph._state.records import AnswerRecord
from rolegraph._views.wording import when
from rolegraph.errors import Malformed, RunError, RunNotFound
from rolegraph.run import RunInfo

_PAGE, _STUCK = 20, 5
_DONE = {
    "approve": "approved",
    "edit": "edited and approved",
    "reject": "rejected",
    "answer": "answered",
    "happened": "settled as happened",
    "not_happened": "settled as not happened",
}


def routes(service: Service) -> APIRouter:
    pages, journal = APIRouter(), service.journal

    @pages.get("/")
    async def inbox(
        request: Request, person: Caller, skip: Annotated[int, Query(ge=0, le=10**9)] = 0
    ) -> Response:
        whose = service.whose(person)
        keys, count = await journal.inbox.page(whose, person.groups, skip, _PAGE)
        stuck, has_more = await service.page(
            person,
            replace(whose, statuses=["stuck"], newest_first=False),
            None,
            _STUCK * (not skip),
        )
        cards = []
        for key in dict.fromkeys([*(row.id for row in stuck), *keys]):
            with contextlib.suppress(RunNotFound):
                cards.append(await card_of(service, person, key))
        more = {
            "skip": skip,
            "size": _PAGE,
            "count": count,
            "has_more_stuck": has_more and not skip,
        }
        return page(request, "inbox.html", cards=cards, sent={}, **more)

    @pages.get("/inbox/{id:path}")
    async def one(id: str, request: Request, person: Caller) -> Response:
        card = await card_of(service, person, (await service.find(person, id)).id)
        return page(request, "request.html", card=card, sent={})

    @pages.post("/inbox/{id:path}")
    async def act(id: str, request: Request, person: Caller, form: Form) -> Response:
        run = (await service.find(person, id)).id
        try:
            return go_to(
                request, await _act(service, person, await card_of(service, person, run), form)
            )
        except RunError as error:
            card = await card_of(service, person, run)
            for ask in (ask for ask in card.asks if ask.request.id == form.get("request")):
                ask.fields = (
                    forms.filled(ask.fields, form) if ask.seen == form.get("seen") else ask.fields
                )
            problem = await _overtaken(service, card, form) or str(error)
            return page(
                request, "request.html", status_of(error), card=card, sent=form, problem=problem
            )

    return pages


async def _act(service: Service, person: Person, card: Card, form: dict[str, str]) -> str:
    """Do what a form says, and give the words for what came of it."""
    id, action = card.row.public["id"], form.get("action", "")
    if action == "handle":
        await service.handle(person, id, form.get("note", ""))
        return f"Run {id} is marked as handled."
    if action == "resume":
        return _standing(await service.answer(person, id, {}))
    if action == "cancel":
        return _standing(await service.cancel(person, id))
    ask = next((ask for ask in card.asks if ask.request.id == form.get("request")), None)
    if action not in _DONE:
        raise Malformed("The form did not say what to do.")
    if ask is None:
        raise RunError("This request is no longer open.")
    if ask.seen != form.get("seen"):
        raise RunError("Someone has edited this request since you saw it. Look at it again.")
    run = await service.answer(person, id, {ask.request.id: _answer(ask, action, form)})
    for left in (it for it in run.pending if it.id == ask.request.id):
        needed = plural(left.count - len(left.approvers), "more approval")
        return f"You have {_DONE[action]} it. Run {id} needs {needed}."
    return f"You have {_DONE[action]} it. {_standing(run)}"


def _standing(run: RunInfo) -> str:
    reason = f": {run.reason}" if run.reason and run.reason != run.status else ""
    return f"Run {run.id} is {run.status}{reason.rstrip('.')}."


def _answer(ask: Ask, action: str, form: dict[str, str]) -> Any:
    args, said = ask.request.args or {}, form.get("said", "").strip()
    if (action == "answer") != (ask.request.kind == "question"):
        raise Malformed("That is no answer to this request.")
    if action == "answer":
        return next(iter(forms.values_of(ask.fields, form, {}).values()), None)
    if action == "edit" and (edited := forms.values_of(ask.fields, form, args)) != args:
        return {"type": "edit", "edited_action": {"args": edited}}
    if action in ("approve", "edit"):
        return {"type": "approve", "args": args}
    if action == "reject" and not said:
        raise Malformed("Say why you reject it.")
    if action == "reject":
        return {"type": "reject", "message": said}
    return {"type": action} | ({"result": parsed(said)} if said and action == "happened" else {})


async def _overtaken(service: Service, card: Card, form: dict[str, str]) -> str:
    """Say who or what ended a request before this answer came."""
    id = form.get("request")
    if not id or any(ask.request.id == id for ask in card.asks):
        return ""
    if card.row.status == "cancelled":
        return "The run was cancelled, so your answer was not needed."
    for it in [
        it for it in await service.journal.records(card.row.id, AnswerRecord) if it.id == id
    ][-1:]:
        if it.has_expired:
            return "This request has expired, so your answer came too late."
        done = _DONE.get("answer" if it.kind == "question" else it.answer["type"], "answered")
        return f"{it.by} has already {done} this, at {when(it.at)}. Your answer was not needed."
    return ""
