"""Keep secrets out of values, and so out of the journal, checkpoints and errors.

A secret that enters a run is swapped for a marker, and swapped back only on the way into a
function. The vault lives in memory. A marker is a salted, slow hash of its secret, so that the
same secret has the same marker after a restart, and a call keeps its identity.
"""

from __future__ import annotations

import hashlib
import re
from typing import Any

from rolegraph._base.codec import decode, encode
from rolegraph._base.values import MARKER, to_value

# A password may hold a bare / or #, unless what follows the colon could be a port.
_URL_PASSWORD = re.compile(
    r"(://[^\s/:?#@\[\"\\]{0,256}:)(?!<secret:|\d*[/?#])([^\s\"\\@]{1,1024}(?:@[^\s/?#@\"\\]*)*)(?=@)"
    r"|([?&;]password=)(?!<secret:)([^\s&;#\"'\\]+)",
    re.IGNORECASE,
)
_TELLING_LENGTH = 6  # A shorter secret turns up in other text by chance.


class LostSecret(LookupError):
    """A value holds a marker whose secret this process has never seen."""


def mask_urls(text: str) -> str:
    """Blank the passwords in URLs, for good."""
    if "://" not in text:
        return text
    return _URL_PASSWORD.sub(lambda found: f"{found[1] or found[3]}***", text)


def markers(value: Any) -> list[str]:
    """List the markers in a value, in order."""
    return MARKER.findall(encode(value))


class Vault:
    """The secrets of one run."""

    def __init__(self, salt: str) -> None:
        self._salt = salt.encode(errors="replace")
        self._secrets: dict[str, Any] = {}
        self._markers: dict[str, str] = {}  # By the secret's text.

    def __contains__(self, marker: str) -> bool:
        return marker in self._secrets

    @property
    def size(self) -> int:
        return len(self._secrets)

    def admit(self, thing: Any) -> Any:
        """Copy `thing` as a value with no secret in it."""
        return to_value(thing, self)

    def hide(self, secret: Any) -> str:
        value = to_value(secret)
        if value == "":  # So that a condition still sees that there is none.
            return ""
        if isinstance(value, dict | list):  # A tool may give back any part of it.
            for part in value.values() if isinstance(value, dict) else value:
                if isinstance(part, dict | list | str):
                    self.hide(part)
        text = value if isinstance(value, str) else encode(value)
        if text not in self._markers:
            hashed = hashlib.pbkdf2_hmac("sha256", encode(text).encode(), self._salt, 20_000)
            self._markers[text] = f"<secret:{hashed.hex()[:16]}>"
            self._secrets[self._markers[text]] = value
        return self._markers[text]

    def clean(self, text: str) -> str:
        if "://" in text:
            text = _URL_PASSWORD.sub(lambda m: (m[1] or m[3]) + self.hide(m[2] or m[4]), text)
        if self._markers:
            for secret in sorted(self._markers, key=len, reverse=True):
                if len(secret) >= _TELLING_LENGTH:
                    text = text.replace(secret, self._markers[secret])
        return text

    def clean_error(self, text: str) -> str:
        """Clean a message, in which even a short secret must not stand as a word."""
        text = self.clean(text)
        for secret, marker in list(self._markers.items()):
            if len(secret) >= _TELLING_LENGTH:
                text = text.replace(repr(secret)[1:-1], marker)
            elif secret:
                text = re.sub(rf"(?<![\w<]){re.escape(secret)}(?!\w)", marker, text)
        return text

    def resalted(self, value: Any, salt: str) -> Any:
        """Give a value with the markers that its secrets would have under another salt."""
        other = Vault(salt)
        return decode(
            MARKER.sub(lambda m: other.hide(self._secrets.get(m[0], m[0])), encode(value))
        )

    def renew(self, old: Any, new: Any) -> None:
        """Let the markers of `old` stand for the secrets in the same places of `new`."""
        before, after = markers(old), markers(new)
        if len(before) == len(after):
            for lost, found in zip(before, after, strict=True):
                if found in self._secrets:
                    self._secrets.setdefault(lost, self._secrets[found])

    def reveal(self, value: Any) -> Any:
        """Copy a value with its secrets put back, or raise `LostSecret`."""
        if isinstance(value, dict):
            return {str(self.reveal(key)): self.reveal(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.reveal(item) for item in value]
        if not isinstance(value, str) or "<secret:" not in value:
            return value
        try:
            if MARKER.fullmatch(value):
                return to_value(self._secrets[value])
            return MARKER.sub(lambda found: str(self._secrets[found[0]]), value)
        except KeyError as missing:
            raise LostSecret(*missing.args) from None
