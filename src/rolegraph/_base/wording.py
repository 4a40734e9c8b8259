"""Wording that messages, drawings and pages share. It imports nothing, so `--help` may use it."""

from __future__ import annotations


def plural(count: int, noun: str) -> str:
    """Write a count with its noun, as in `1 step` or `1,200 steps`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
