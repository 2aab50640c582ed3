"""The engine's exports: loading modules, compiling a body, and running it as a tool or a node."""

import io
import json
import marshal
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any

import tenon
from tenon import _export, _json
from tenon._errors import message_of
from tenon._tasks import settled

from . import failures, file_objects, glue, heap, library, preload, printing, syntax

_read_body = glue.read_body
_globals = vars(sys.modules["__main__"])


class Loader:
    def load(self, files: list[tuple[str, bytes]], modules: list[str], plan: bytes) -> bytes:
        if next_plan := preload.load(files, modules, plan):
            return next_plan
        printing.flush()
        heap.settle()
        return b""


class Compiler:
    def compile(self, body: str, manifest: str) -> bytes:
        try:
            statements = syntax.parse(body)
            code = syntax.function_code(statements, "data" if json.loads(manifest)["nodes"] else "input")
            imports = list(syntax.imports(statements))
            if not imports or not (failed := preload.failed_import(imports)):
                return marshal.dumps(code) + manifest.encode()
            message = failures.of_import(*failed)
        except SyntaxError as error:
            last_line = body.rstrip().count("\n") + 1
            message = f"{syntax.explain(error)}{failures.LINE_MARK}{min(error.lineno or 1, last_line)}"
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
        try:
            return settled(finish(FunctionType(marshal.loads(body), _globals)(_json.decode(argument))))
        finally:
            file_objects.close_granted()
    except BaseException as raised:
        raise failures.of_call(raised) from None
    finally:
        printing.flush()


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
