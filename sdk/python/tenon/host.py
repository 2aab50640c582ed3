"""Asking a person, a model or another tool, and running branches.

Each function that waits has a `start_` twin, so that several can overlap.
"""

from collections.abc import Mapping
from typing import Any

from . import _json, _wit
from ._tasks import Pending

__all__ = [
    "ask",
    "branch",
    "model",
    "sign",
    "start_ask",
    "start_branch",
    "start_model",
    "start_tool",
    "tool",
]


def ask(prompt: str) -> str:
    """Pauses the run until a person answers. The call then runs again from its start."""
    return start_ask(prompt).wait()


def model(request: str | Mapping[str, object] | None = None, /, **fields: object) -> Any:
    """Calls a model, under the `model` grant: `model("Say hello", max_tokens=20)`."""
    return start_model(request, **fields).wait()


def tool(name: str, input: object = None) -> Any:
    """Calls a tool, or `workflow:NAME`, that the `tools` grant lists."""
    return start_tool(name, input).wait()


def branch(handle: str, state: Mapping[str, object] | None = None) -> Any:
    """In a node, runs the path behind `handle` on a copy of the state, with `state` over it."""
    return start_branch(handle, state).wait()


def sign(connection: str, data: str | bytes) -> bytes:
    """Signs data with the key of a connection that the `sign` grant lists. Text is signed as UTF-8."""
    content = data.encode() if isinstance(data, str) else bytes(memoryview(data))
    return bytes(_wit.fallible(_wit.host.sign, _json.text(connection), content))


def start_ask(prompt: str) -> Pending[str]:
    """Starts `ask`."""
    return Pending(_wit.host.ask(_json.text(prompt)), _finish)


def start_model(request: str | Mapping[str, object] | None = None, /, **fields: object) -> Pending[Any]:
    """Starts `model`."""
    given = {"prompt": request} if isinstance(request, str) else request or {}
    return Pending(_wit.host.model(_json.encode({**given, **fields})), _finish)


def start_tool(name: str, input: object = None) -> Pending[Any]:
    """Starts `tool`."""
    return Pending(_wit.host.tool(_json.text(name), _json.encode({} if input is None else input)), _finish)


def start_branch(handle: str, state: Mapping[str, object] | None = None) -> Pending[Any]:
    """Starts `branch`. One that has lost in `first` is cancelled when the node returns."""
    over = _json.encode({} if state is None else state)
    return Pending(_wit.host.branch(_json.text(handle), over), _finish)


def _finish(task: int) -> Any:
    return _json.decode(_wit.fallible(_wit.host.finish, task))
