"""Take the pictures and files out of a value, so that a model gets them as blocks and not as text.

Only what a block holds itself is taken. A link stays text: some clients would fetch it from this
machine, and a tool's result may be anyone's.
"""

from __future__ import annotations

import re
from typing import Any, TypeAlias

Block: TypeAlias = dict[str, Any]
Content: TypeAlias = str | list[Any]

_MOST = 20  # In one prompt, or the results of one plan. Providers refuse a request with many more.
_PICTURE_TOKENS = 1600  # Providers scale a picture down to about this.
_FILE_BYTES_A_TOKEN = 30
_MEDIA = ("image", "audio", "video")
_TYPES = (*_MEDIA, "image_url", "file", "document", "resource")
_OWN_KEYS = {"type", "mime_type", "mimeType", "media_type", "source_type"}
_BASE64 = re.compile(r"[A-Za-z0-9+/]+={0,2}")
_MIME_TYPE = re.compile(r"[\w.+-]{1,50}/[\w.+-]{1,100}", re.ASCII)
_DATA_URL = re.compile(r"data:([^;,]*);base64,(.*)", re.DOTALL)
_ID = "attachment-"


def _inline(value: dict[str, Any]) -> Block | None:
    """Read a block that holds its own data, in LangChain's, MCP's or a provider's form."""
    if value.get("type") not in _TYPES:
        return None
    inner = value.get("source") or value.get(value["type"])
    inner = inner if isinstance(inner, dict) else {"url": inner} | value
    if found := _DATA_URL.fullmatch(str(inner.get("url") or inner.get("file_data"))):
        kind, data = found.groups()
    else:
        kind = inner.get("mime_type") or inner.get("mimeType") or inner.get("media_type")
        data = inner.get("base64") or inner.get("data") or inner.get("blob")
    if not (isinstance(kind, str) and _MIME_TYPE.fullmatch(kind) and isinstance(data, str)):
        return None
    family = kind.partition("/")[0]
    if family == "text" or len(data) % 4 or not _BASE64.fullmatch(data):
        return None
    return {"type": family if family in _MEDIA else "file", "base64": data, "mime_type": kind}


def _beside(value: dict[str, Any], data: str) -> dict[str, Any]:
    """Give what else a block says, such as an id or a caption."""
    rest = {k: _beside(v, data) if isinstance(v, dict) else v for k, v in value.items()}
    return {
        key: item
        for key, item in rest.items()
        if key not in _OWN_KEYS and item != {} and not str(item).endswith(data)
    }


def detached(value: Any, attached: list[Block] | None) -> Any:
    """Copy a plain value with a mark for each such block, which is added to `attached`."""
    if isinstance(value, list):
        return [detached(item, attached) for item in value]
    if not isinstance(value, dict):
        return value
    if not (block := _inline(value)):
        return {key: detached(item, attached) for key, item in value.items()}
    if attached is None or len(attached) >= _MOST:
        mark = f"[{block['mime_type']}, left out]"
    else:
        attached.append(block | {"id": f"{_ID}{len(attached) + 1}"})
        mark = f"[{attached[-1]['id']}: {block['mime_type']}]"
    others = _beside(value, block["base64"])
    return {"attachment": mark} | detached(others, attached) if others else mark


def with_blocks(text: str, attached: list[Block]) -> Content:
    return [{"type": "text", "text": text}, *attached] if attached else text


def is_attachment(block: Any) -> bool:
    """Whether a block was taken out of a value, and so is not the user's own."""
    return (
        isinstance(block, dict)
        and block.keys() == {"type", "base64", "mime_type", "id"}
        and str(block["id"]).startswith(_ID)
    )


def weighed(messages: list[dict[str, Any]]) -> tuple[list[dict[str, Any]], int]:
    """Give messages without such blocks, and a guess at the tokens of those."""
    rest, tokens = [], 0
    for message in messages:
        if isinstance(message["content"], list):
            kept = []
            for part in message["content"]:
                if block := _inline(part) if isinstance(part, dict) else None:
                    size = 0 if block["type"] == "image" else len(block["base64"])
                    tokens += max(_PICTURE_TOKENS, size // _FILE_BYTES_A_TOKEN)
                else:
                    kept.append(part)
            message = message | {"content": kept}
        rest.append(message)
    return rest, tokens
