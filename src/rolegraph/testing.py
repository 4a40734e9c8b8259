"""A chat model that says what a test tells it to."""

from __future__ import annotations

import inspect
import json
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Sequence
from typing import Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import agenerate_from_stream
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from pydantic import Field

from rolegraph._base.codec import plain
from rolegraph._base.concurrency import block_on

__all__ = ["ScriptedModel"]


class ScriptedModel(BaseChatModel):
    """Gives each of `replies` in turn, or whatever a function makes of each request's messages.

    A reply is text; a dict, which is sent as JSON; an `AIMessage`, for tool calls or usage; an
    exception to raise; or a list or async iterable of pieces of text, to control the stream.
    `prompts` collects the messages of every request.
    """

    replies: Any
    prompts: list[list[BaseMessage]] = Field(default_factory=list)

    def __init__(self, replies: Iterable[Any] | Callable[[list[BaseMessage]], Any]) -> None:
        script = [replies] if isinstance(replies, str | dict | AIMessage) else replies
        fields: dict[str, Any] = {"replies": script if callable(script) else list(script)}
        super().__init__(**fields)

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> Self:
        return self

    async def _next(self, messages: list[BaseMessage]) -> Any:
        self.prompts.append(messages)
        if callable(self.replies):
            reply = self.replies(messages)
            return await reply if inspect.isawaitable(reply) else reply
        if len(self.prompts) > len(self.replies):
            raise LookupError(f"the script has {len(self.replies)} replies, and all are used")
        return self.replies[len(self.prompts) - 1]

    async def _astream(
        self, messages: list[BaseMessage], *_: Any, **__: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        reply = await self._next(messages)
        if isinstance(reply, AsyncIterable):
            async for piece in reply:
                yield _chunk(piece)
        else:
            for piece in reply if isinstance(reply, list) else [reply]:
                yield _chunk(piece)

    async def _agenerate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        return await agenerate_from_stream(self._astream(messages))

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        return block_on(self._agenerate(messages))


def _chunk(piece: Any) -> ChatGenerationChunk:
    if isinstance(piece, BaseException):
        raise piece
    if isinstance(piece, AIMessage):
        fields = piece.model_dump(exclude={"type"})
        return ChatGenerationChunk(message=AIMessageChunk(**fields))
    text = piece if isinstance(piece, str) else json.dumps(plain(piece))
    return ChatGenerationChunk(message=AIMessageChunk(content=text))
