"""Keep secrets out of values, and so out of the journal and errors.

A secret that enters a run is swapped for a marker, and swapped back only on the way into a
function. The vault lives in memory. A marker is a salted, slow hash of its secret, so that the
same secret has the same marker after a restart, and a call keeps its identity.
"""

from __future__ import annotations

import base64
import contextlib
import hashlib
import itertools
import json
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from rolegraph._base.codec import decode, digest, encode, plain
from rolegraph._base.concurrency import in_thread
from rolegraph._base.values import MARKER, revealed, to_value

T = TypeVar("T")

# A password may hold a bare / or #, unless what follows the colon could be a port.
_URL_PASSWORD = re.compile(
    r"(://[^\s/:?#@\[\"\\]{0,256}:)(?!<secret:|\d*[/?#])([^\s\"\\@]{1,1024}(?:@[^\s/?#@\"\\]*)*)(?=@)"
    r"|([?&;]password=)(?!<secret:)([^\s&;#\"'\\]+)",
    re.IGNORECASE,
)
_TELLING_LENGTH = 6  # A shorter secret turns up in other text by chance.
_WORDS = re.compile(r"[^\s\"'`,;()\[\]{}<>]{6,200}"), re.compile(r"[\w-]{6,200}")
# Each hash takes some milliseconds.
_HASHES_IN_PLACE = 4
_GUESSES_AT_ONCE, _GUESSES = 32, 500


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


def _gaps(stored: Any, value: Any) -> list[tuple[str, Any]] | None:
    """Pair each stored marker with what a value has in its place. None: they differ elsewhere."""
    if isinstance(stored, dict) and isinstance(value, dict) and stored.keys() == value.keys():
        return _gaps(list(stored.values()), [value[key] for key in stored])
    if isinstance(stored, list) and isinstance(value, list) and len(stored) == len(value):
        parts = list(itertools.takewhile(lambda gaps: gaps is not None, map(_gaps, stored, value)))
        return [gap for gaps in parts for gap in gaps or ()] if len(parts) == len(stored) else None
    if not isinstance(stored, str) or stored == value or not (found := MARKER.findall(stored)):
        return [] if digest(stored) == digest(value) else None
    if found == [stored]:
        return [(stored, value)]
    first, *middle, last = MARKER.split(stored)
    text, place, gaps = str(value), len(first), []
    for piece in middle:
        if (end := text.find(piece, place + 1)) < 0:
            return None
        gaps.append(text[place:end])
        place = end + len(piece)
    gaps.append(text[place : len(text) - len(last)])
    fits = gaps[-1] and text.startswith(first) and text.endswith(last)
    return list(zip(found, gaps, strict=True)) if fits else None


def alike(stored: Any, value: Any) -> bool:
    """Whether a value could be the stored one, had its secrets been known for what they are."""
    return _gaps(stored, value) is not None


def _marker(text: str, salt: bytes) -> str:
    hashed = hashlib.pbkdf2_hmac("sha256", encode(text).encode(), salt, 20_000)
    return f"<secret:{hashed.hex()[:16]}>"


def _swapped(text: str, markers: dict[str, str], form: str = "%s") -> str:
    """Put markers in the place of secrets, the longest first, and leave those that are there."""
    if not markers:
        return text
    any_secret = "|".join(form % re.escape(s) for s in sorted(markers, key=len, reverse=True))
    return re.sub(f"{MARKER.pattern}|{any_secret}", lambda m: markers.get(m[0], m[0]), text)


def _spellings(value: Any) -> list[Any]:
    """List the other forms in which a tool may give a secret back."""
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return [p for p in parts if isinstance(p, dict | list | str) or _is_telling(p)]
    if isinstance(value, bytes):
        texts = [base64.b64encode(value).decode(), value.hex(), repr(value)[2:-1]]
        with contextlib.suppress(UnicodeDecodeError):
            texts.append(value.decode())
        return texts if len(value) >= _TELLING_LENGTH else []
    return [] if isinstance(value, str) else [str(value)]


def _is_telling(atom: Any) -> bool:
    return len(atom if isinstance(atom, bytes) else str(atom)) >= _TELLING_LENGTH


class Vault:
    """The secrets of one run."""

    def __init__(self, salt: str) -> None:
        self._salt = salt.encode(errors="replace")
        self._secrets: dict[str, Any] = {}  # By marker.
        self._markers: dict[str, str] = {}  # By the secret's stored form.
        self._taken: set[str] = set()  # The markers of those.
        self._texts: dict[str, str] = {}  # The markers of secrets that are text, by that text.
        self._by_ending: dict[str, list[str]] = {}  # Tokens of one kind all begin alike.
        self._short: list[str] = []
        self._hashes: dict[str, str] = {}
        self._wanted: dict[str, None] | None = None  # Texts to hash, while work is tried `gently`.
        self._guesses = _GUESSES
        self.is_watching = False
        self.unseen: set[str] = set()  # Markers of secrets that only an earlier process has seen.

    def __contains__(self, marker: str) -> bool:
        return marker in self._secrets

    @property
    def size(self) -> int:
        return len(self._secrets)

    def all_markers(self) -> list[str]:
        return sorted(self._taken | self.unseen)

    def expect(self, markers: Iterable[str]) -> None:
        """Be on the look-out for the secrets of an earlier process."""
        self.unseen |= set(markers) - self._taken

    def admit(self, thing: Any) -> Any:
        """Copy `thing` as a value with no secret in it."""
        return to_value(thing, self)

    async def gently(self, work: Callable[[], T]) -> T:
        """Do work that can be repeated, and may meet many secrets, hashing them off the loop."""
        for _ in range(3):
            wanted = self._wanted = {}
            try:
                result = work()
            finally:
                self._wanted = None
            if len(wanted) <= _HASHES_IN_PLACE:
                return result
            await self._hash_all(list(wanted)[_HASHES_IN_PLACE:])
        return work()

    async def _hash_all(self, texts: list[str]) -> None:
        self._hashes |= await in_thread(lambda: {t: _marker(t, self._salt) for t in texts})

    def _hash(self, text: str) -> str | None:
        """None: it has to wait for the next pass of `gently`."""
        if text not in self._hashes:
            if self._wanted is not None:
                self._wanted[text] = None
                if len(self._wanted) > _HASHES_IN_PLACE:
                    return None
            self._hashes[text] = _marker(text, self._salt)
        return self._hashes[text]

    def hide(self, secret: Any) -> str:
        value = revealed(secret)
        if value == "":  # So that a condition still sees that there is none.
            return ""
        marker = self._markers.get(stored := encode(value)) or self._add(value, stored)
        for other in _spellings(value):
            self.hide(other)
        return marker or f"<secret:{digest(stored)[:16]}>"  # Until the next pass.

    def _add(self, value: Any, stored: str) -> str | None:
        marker = self._hash(value if isinstance(value, str) else stored)
        if marker in self._taken:  # A number and its digits must each come back as such.
            marker = self._hash(f"\0{stored}")
        if marker:
            self._markers[stored], self._secrets[marker], self.is_watching = marker, value, True
            self._taken.add(marker)
            self.unseen.discard(marker)
        if marker and isinstance(value, str):
            self._texts[value] = marker
            if _is_telling(value):
                self._by_ending.setdefault(value[-_TELLING_LENGTH:], []).append(value)
            else:
                self._short.append(value)
        return marker

    def _found(self, text: str) -> list[str]:
        endings: Iterable[str] = self._by_ending
        if len(self._by_ending) > 50:
            endings = {text[i : i + _TELLING_LENGTH] for i in range(len(text))}
        return [s for end in endings for s in self._by_ending.get(end, ()) if s in text]

    def clean(self, text: str) -> str:
        if "://" in text:
            text = _URL_PASSWORD.sub(lambda m: (m[1] or m[3]) + self.hide(m[2] or m[4]), text)
        if self._by_ending and (found := self._found(text)):
            return _swapped(text, {secret: self._texts[secret] for secret in found})
        return text

    def clean_atom(self, atom: Any) -> Any:
        if isinstance(atom, bytes):
            is_secret = bool(self._found(f"{atom.hex()} {atom.decode(errors='replace')}"))
        else:
            is_secret = str(atom) in self._texts and _is_telling(atom)
        return self.hide(atom) if is_secret else atom

    def clean_error(self, text: str) -> str:
        """Clean a message, in which even a short secret must not stand as a word."""
        text = self.clean(text)
        if "\\" in text:
            quoted = {repr(s)[1:-1]: m for s, m in self._texts.items() if _is_telling(s)}
            text = _swapped(text, {s: marker for s, marker in quoted.items() if s in text})
        short = {secret: self._texts[secret] for secret in self._short if secret in text}
        return _swapped(text, short, r"(?<![\w<])%s(?!\w)")

    async def look_for_unseen(self, value: Any) -> bool:
        """Try a value's likeliest words as the secrets of an earlier process. True: one was."""
        text = MARKER.sub(" ", json.dumps(plain(value), ensure_ascii=False)[:100_000])
        words = {word for pattern in _WORDS for word in pattern.findall(text)} - self._hashes.keys()
        likeliest = sorted(words, key=lambda word: (word.isalpha(), -len(word), word))
        tried = likeliest[: min(_GUESSES_AT_ONCE, self._guesses)]
        self._guesses -= len(tried)
        if tried:
            await self._hash_all(tried)
        return bool([self.hide(word) for word in tried if self._hashes[word] in self.unseen])

    def recognises(self, stored: Any, value: Any) -> bool:
        """Whether a value is the stored one, but for secrets that stand in it unmasked."""

        def stands_for(marker: str, part: Any) -> bool:
            forms = part if isinstance(part, str) else encode(part), f"\0{encode(part)}"
            is_masked = MARKER.fullmatch(forms[0])
            return marker == part if is_masked else marker in map(self._hash, forms)

        gaps = _gaps(stored, value)
        return gaps is not None and all(itertools.starmap(stands_for, gaps))

    async def resalted(self, value: Any, salt: str) -> Any:
        """Give a value with the markers that its secrets would have under another salt."""
        other, text = Vault(salt), encode(value)

        def swap(found: re.Match[str]) -> str:
            return other.hide(self._secrets.get(found[0], found[0]))

        return decode(await other.gently(lambda: MARKER.sub(swap, text)))

    def renew(self, old: Any, new: Any) -> None:
        """Let the markers of `old` stand for the secrets in the same places of `new`."""
        before, after = markers(old), markers(new)
        if len(before) == len(after):
            for lost, found in zip(before, after, strict=True):
                if found in self._secrets and lost not in self._taken:
                    self._secrets[lost] = self._secrets[found]

    def reveal(self, value: Any) -> Any:
        """Copy a value with its secrets put back, or raise `LostSecret`."""
        if isinstance(value, dict):
            return {
                str(self.reveal(key)) if "<secret:" in key else key: self.reveal(item)
                for key, item in value.items()
            }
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
