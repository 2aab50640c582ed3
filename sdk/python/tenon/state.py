"""The state of the run, by path: keys and list positions joined by dots, as in `lead.tags.0`.

An installed plugin's node may write the key that its `output_key` names. More takes a `state` grant.
"""

from typing import Any

from . import _json, _wit

__all__ = ["get", "has", "set"]


def get(path: str = "", default: object = None) -> Any:
    """A copy of the value at `path`. The empty path gives all that the guest may read."""
    return _json.decode(_wit.fallible(_wit.state.get, _json.text(path)), default)


def has(path: str) -> bool:
    """Whether there is a value at `path`, if only `None`."""
    return _wit.fallible(_wit.state.get, _json.text(path)) is not None


def set(path: str, value: object) -> None:
    """Writes a value, creating the objects on the way to it. It applies only if the node succeeds."""
    _wit.fallible(_wit.state.set, _json.text(path), _json.encode(value))
