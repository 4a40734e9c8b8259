"""Channels whose text any checkpointer can keep.

PostgresSaver puts a channel's text into JSONB, which refuses a NUL, and a list into a blob. So
such text stands in a checkpoint as a list.
"""

from __future__ import annotations

import re
from typing import Any, Self

from langgraph.channels import EphemeralValue, LastValue

_TAG = "__rolegraph_text__"
_NOT_FOR_JSONB = re.compile("[\0\ud800-\udfff]")


def _packed(value: Any) -> Any:
    if isinstance(value, str) and _NOT_FOR_JSONB.search(value):
        return [_TAG, value.encode(errors="surrogatepass")]
    return value


def _unpacked(stored: Any) -> Any:
    match stored:
        case [str(tag), bytes(text)] if tag == _TAG:
            return text.decode(errors="surrogatepass")
    return stored


class Lasting(LastValue[Any]):
    def checkpoint(self) -> Any:
        return _packed(super().checkpoint())

    def from_checkpoint(self, checkpoint: Any) -> Self:
        return super().from_checkpoint(_unpacked(checkpoint))


class Fleeting(EphemeralValue[Any]):
    def checkpoint(self) -> Any:
        return _packed(super().checkpoint())

    def from_checkpoint(self, checkpoint: Any) -> Self:
        return super().from_checkpoint(_unpacked(checkpoint))
