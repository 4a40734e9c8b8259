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
    """A LangChain chat model that gives scripted replies, so that a test needs no provider.

    `replies` is one reply, several to give in turn, or a sync or async function that makes a
    reply from each request's messages. A reply is one of these:

    - text;
    - a dict, which is sent as JSON;
    - an `AIMessage`, for tool calls or usage;
    - an exception, which the request raises;
    - a list or an async iterable of pieces of text, which are streamed one by one.

    `prompts` collects the messages of every request. A request that comes after the last reply
    has been used raises `LookupError`.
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
        """Give this same model. Its replies are scripted, so the tools make no difference."""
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
