import itertools
import os
import random
import time
from typing import Any, Literal

import tenon
from tenon import File, context, fs, host, http, kv, state

plugin = tenon.Plugin("conformance", needs={"model": True, "tools": ["double"]})

calls = itertools.count(1)
# A library may do this as it loads, and calls must not share what follows.
random.random()


@plugin.tool(idempotent=True)
def echo(value: Any, times: int = 3) -> object:
    """Returns its input."""
    return {"value": value, "times": times}


@plugin.tool
def fail(how: str) -> None:
    """Fails."""
    if how == "input":
        raise tenon.InvalidInput("not that one")
    if how == "error":
        raise RuntimeError("it broke")
    os.abort()


@plugin.tool
def count() -> int:
    """Counts the calls of this instance."""
    return next(calls)


@plugin.tool(require_approval=True)
def guarded() -> str:
    """Waits for approval."""
    return "approved"


@plugin.tool
def about() -> object:
    """Logs, sleeps, and says where it is."""
    tenon.log.warning("careful")
    before = time.time_ns() // 1_000_000
    time.sleep(0.02)
    times = {"before": before, "after": time.time_ns() // 1_000_000}
    return {"run_id": context.run_id, "key": context.idempotency_key, "random": random.random(), **times}


@plugin.tool
def post(url: str, body: str) -> object:
    """Sends a request."""
    response = http.post(url, headers={"x-question": "why"}, data=body)
    return {"status": response.status, "answer": response.headers.get("x-answer"), "body": response.text}


@plugin.tool
def gather(urls: list[str]) -> list[str]:
    """Overlaps requests, and gives each body or the kind of its error."""

    def outcome(pending: tenon.Pending[http.Response]) -> str:
        try:
            return pending.wait().text
        except tenon.Error as error:
            return error.kind

    started = [http.start(url) for url in urls]
    return [outcome(pending) for pending in started]


@plugin.tool
def remember() -> object:
    """Uses each key-value operation."""
    visits = kv.get("visits", 0) + 1
    kv.set("visits", visits)
    swaps = [kv.swap("a/1", kv.ABSENT, "x"), kv.swap("a/1", "y", "z"), kv.swap("a/2", kv.ABSENT, "y")]
    keys = kv.keys("a/")
    kv.delete("a/1")
    kv.swap("a/2", "y", kv.ABSENT)
    return {"visits": visits, "swaps": swaps, "keys": keys, "left": kv.keys()}


@plugin.tool
def consult() -> list[object]:
    """Asks a tool, a model and a person, and signs."""
    answers = [host.tool("double", {"n": 21}), host.model("ping"), host.ask("Go on?")]
    return [*answers, host.sign("key", b"\0\xff").hex()]


@plugin.tool
def reverse(file: File) -> File:
    """Reverses a file, by way of a folder."""
    fs.write("out/kept", file.read()[::-1])
    return File(fs.read("out/kept"), f"reversed-{file.name}")


@plugin.node(
    label="Copy state", icon="copy", category="data", toolable=True, tool_exposure={"slug": "copy_state"}
)
def copy(source: str, output_key: str) -> Literal["found", "missing"]:
    """Copies state."""
    value, is_found = state.get(source), state.has(source)
    state.set(output_key, value)
    if value == "poison":
        raise RuntimeError("it broke")
    return "found" if is_found else "missing"


@plugin.node(require_approval=True)
def gate() -> None:
    """Waits for approval."""


@plugin.node(handles=["item", "default"])
def spread() -> None:
    """Lists the results of two branches as they end."""
    both = [host.start_branch("item", {"n": n}) for n in (1, 2)]
    winner = both.index(tenon.first(*both))
    state.set("out", [both[winner].wait(), both[1 - winner].wait()])
