"""The bindings that componentize-py generates from `plugin.wit`, which exist only inside a component."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NoReturn

from ._errors import Error


class _Outside:
    def __getattr__(self, name: str) -> NoReturn:
        raise RuntimeError("this works only inside Tenon; try it with `tenon tool call` or `tenon node call`")


def _bindings(name: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError:
        return _Outside()


context = _bindings("wit_world.imports.context")
crypto = _bindings("wit_world.imports.crypto")
files = _bindings("wit_world.imports.files")
host = _bindings("wit_world.imports.host")
http = _bindings("wit_world.imports.http")
intl = _bindings("wit_world.imports.intl")
kv = _bindings("wit_world.imports.kv")
log = _bindings("wit_world.imports.log")
state = _bindings("wit_world.imports.state")
tasks = _bindings("wit_world.imports.tasks")
types = _bindings("wit_world.imports.types")
web = _bindings("wit_world.imports.web")
guest = _bindings("wit_world.exports.guest")
results = _bindings("componentize_py_types")

effects = 0
"""How many operations this call has begun that a retry may not repeat."""


def note_effect() -> None:
    global effects
    effects += 1


def fallible(function: Callable[..., Any], *arguments: object) -> Any:
    """Calls an import that returns a WIT `result`."""
    try:
        return function(*arguments)
    except results.Err as failure:
        error = failure.value
    raise Error(error.message, error.kind)
