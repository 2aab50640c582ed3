"""The functions of `glue.wat`. They cannot be called while componentize-py builds the engine."""

from collections.abc import Callable
from importlib import import_module

_imported = import_module("wit_world.imports.glue")

read_body: Callable[[], bytes] = _imported.read_body
observations: Callable[[], int] = _imported.observations
make_immortal: Callable[[bytes], None] = _imported.make_immortal
