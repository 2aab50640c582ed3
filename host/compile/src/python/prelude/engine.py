"""The engine's exports: compiling a body, and running it as a tool or a node."""

import io
import json
import marshal
import sys
from collections.abc import Callable
from importlib import import_module
from types import FunctionType
from typing import Any

import heap
import library
import syntax

import tenon
from tenon import _export, _json
from tenon._errors import message_of
from tenon._tasks import settled

LINE_MARK = "\n    at line "

_read_body: Callable[[], bytes] = import_module("wit_world.imports.body").read
_globals = vars(sys.modules["__main__"])


class Compiler:
    def compile(self, body: str, manifest: str) -> bytes:
        try:
            code = syntax.function_code(body, "data" if json.loads(manifest)["nodes"] else "input")
            return marshal.dumps(code) + manifest.encode()
        except SyntaxError as error:
            last_line = body.rstrip().count("\n") + 1
            message = f"{syntax.explain(error)}{LINE_MARK}{min(error.lineno or 1, last_line)}"
        except (MemoryError, RecursionError, ValueError) as error:
            message = message_of(error)
        raise tenon._wit.results.Err(_json.text(message))


class Guest:
    def describe(self) -> Any:
        body = io.BytesIO(_read_body())
        marshal.load(body)
        return _export.manifest_record(json.load(body))

    def call_tool(self, _name: str, input: str) -> str:
        return _run(_read_body(), input, _json.encode)

    def run_node(self, _name: str, data: str) -> str:
        _globals["state"] = tenon.state
        return _run(_read_body(), data, _export.handle_of)


def _run(body: bytes, argument: str, finish: Callable[[object], str]) -> str:
    try:
        return settled(finish(FunctionType(marshal.loads(body), _globals)(_json.decode(argument))))
    except BaseException as raised:
        place = _export.innermost(raised, syntax.FILE.__eq__)
        line = f"{LINE_MARK}{place[1]}" if place else ""
        raise _export.failure(raised, message_of(raised) + line) from None
    finally:
        library.flush()


def _warm_up() -> None:
    """Runs common code before the snapshot, so that no call pays for the interpreter to specialise it."""
    body = Compiler().compile("return f'{input[\"text\"]}!'", '{"nodes": []}')
    for _ in range(100):
        _run(body, '{"text": "warm"}', _json.encode)


_export.prepare()
library.load()
_globals.update(
    {name: getattr(tenon, name) for name in tenon.__all__ if name not in ("Plugin", "loads", "state")}
)
_globals["tenon"] = tenon
library.close()
_warm_up()
heap.settle()
