"""Data that outlives the run, private to this tool, node type or plugin.

A write takes effect at once, and stays even if the call then fails.
"""

from collections.abc import Callable
from typing import Any, Final, TypeVar

from . import _json, _wit

__all__ = ["ABSENT", "delete", "get", "keys", "set", "swap", "update"]

T = TypeVar("T")

ABSENT: Final = object()
"""Stands for no value in `swap`, since `None` is a value."""

_KEYS_A_PAGE = 1000


def get(key: str, default: object = None) -> Any:
    """The value under `key`."""
    return _json.decode(_stored(key), default)


def set(key: str, value: object) -> None:
    """Stores a value, replacing any other."""
    _write(_wit.kv.set, key, _encoded(value))


def delete(key: str) -> None:
    """Deletes the value under `key`, if there is one."""
    set(key, ABSENT)


def swap(key: str, expected: object, value: object) -> bool:
    """Stores `value` only if `key` now holds `expected`, and returns whether it did."""
    return _write(_wit.kv.swap, key, _encoded(expected), _encoded(value))


def update(key: str, change: Callable[[Any], T], default: object = None) -> T:
    """Stores and returns `change(value)`. If another run writes in between, `change` is called again."""
    while True:
        stored = _stored(key)
        value = change(_json.decode(stored, default))
        if _write(_wit.kv.swap, key, stored, _encoded(value)):
            return value


def keys(prefix: str = "") -> list[str]:
    """The keys that begin with `prefix`, in order."""
    found: list[str] = []
    while True:
        page = _wit.fallible(_wit.kv.keys, _json.text(prefix), found[-1] if found else None)
        found += page
        if len(page) < _KEYS_A_PAGE:
            return found


def _stored(key: str) -> Any:
    return _wit.fallible(_wit.kv.get, _json.text(key))


def _encoded(value: object) -> str | None:
    return None if value is ABSENT else _json.encode(value)


def _write(function: Callable[..., Any], key: str, *values: str | None) -> bool:
    _wit.note_effect()
    return bool(_wit.fallible(function, _json.text(key), *values))
