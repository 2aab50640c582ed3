"""Runs a model's program. It is compiled in the instance that runs it, so nothing of it is cached."""

import asyncio
import sys
from collections.abc import Callable, Coroutine, Mapping
from types import CodeType, FunctionType
from typing import Any

from tenon import Error, Pending, host

from .. import syntax

_globals = vars(sys.modules["__main__"])


class _Tools:
    """The host knows the tools, and names the nearest one if a name is wrong."""

    def __getattr__(self, name: str) -> Callable[..., Coroutine[Any, Any, Any]]:
        if name.startswith("__"):
            raise AttributeError(name)

        def call(arguments: Mapping[str, object] | None = None, /, **fields: object) -> Any:
            # The call starts at once, so that a forgotten `await` does not drop it.
            return _result(host.start_tool(name, {**(arguments or {}), **fields}))

        return call

    def __getitem__(self, name: str) -> Callable[..., Coroutine[Any, Any, Any]]:
        return self.__getattr__(name)


async def _result(pending: Pending[Any]) -> Any:
    return await pending if asyncio._get_running_loop() else pending.wait()  # type: ignore[misc]


def run(given: dict[str, Any]) -> object:
    source = given["code"]
    _globals["attachments"] = given["attachments"]
    try:
        returned = FunctionType(_compile(source), _globals)()
        if not asyncio.iscoroutine(returned):
            return returned
        # Only a program that uses asyncio pays for its loop.
        return asyncio.run(returned) if "asyncio" in source else _finish(returned)
    except ModuleNotFoundError as error:
        listed = "".join(f"`{name}`, " for name in given["packages"])
        message = f"cannot import `{error.name}`; import only {listed}the standard library, or nothing"
        raise Error(message).with_traceback(error.__traceback__) from None


def _compile(source: str) -> CodeType:
    try:
        return syntax.function_code(syntax.parse(source), "", is_async="asyncio.run(" not in source)
    except SyntaxError as error:
        # A failure's line comes from its traceback, so this is raised from the line of the mistake.
        line = min(error.lineno or 1, source.rstrip().count("\n") + 1)
        raising = compile("\n" * (line - 1) + "raise error", syntax.FILE, "exec")
        exec(raising, {"error": Error(syntax.explain(error))})  # noqa: S102
        raise


def _finish(coroutine: Coroutine[Any, Any, Any]) -> object:
    try:
        coroutine.send(None)
    except StopIteration as end:
        return end.value
    raise Error("the program awaits something other than a tool; import asyncio for that")


_globals.update(tools=_Tools(), asyncio=asyncio)
# Code that has run before the snapshot is specialised already.
for _ in range(20):
    run({"code": "total = 0\nfor n in [1]:\n  total += n\nreturn {'total': total}", "attachments": []})
