"""`asyncio`'s own loop, which waits for the host's tasks through `select`."""

import asyncio
import selectors
import time
from collections.abc import Generator
from typing import Any

from tenon._tasks import Pending, _note_awaited

from .. import sockets

# The host tells what has completed only during a wait, so a loop that is never idle waits now and then.
_BUSY_ROUNDS = 200
_SHORT_WAIT = 0.001


class _Selector(selectors.SelectSelector):
    _busy_rounds = 0
    paused_seconds = 0.0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        self._busy_rounds = self._busy_rounds + 1 if timeout == 0 and self.get_map() else 0
        if self._busy_rounds == _BUSY_ROUNDS:
            self._busy_rounds, timeout = 0, _SHORT_WAIT
        if not timeout:
            return super().select(timeout)
        began = time.monotonic()
        ready = super().select(timeout)
        # A result that beats the host's timer after the timer's end has waited through a pause of the run.
        if ready and (waited := time.monotonic() - began) > timeout:
            _Selector.paused_seconds += waited
        return ready


class _Completion:
    def __init__(self, pending: Pending[Any]) -> None:
        self._pending = pending

    def is_readable(self) -> bool:
        return self._pending._is_done()

    def awaited(self) -> Pending[Any]:
        return self._pending


def _await(pending: Pending[Any]) -> Generator[Any, None, Any]:
    _note_awaited((pending,))
    loop, done = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(descriptor := sockets.register(_Completion(pending)), done.set)
    try:
        yield from done.wait().__await__()
    finally:
        loop.remove_reader(descriptor)
        sockets.unregister(descriptor)
    return pending.wait()


def _start(loop: Any, selector: selectors.BaseSelector | None = None) -> None:
    _plain_start(loop, selector or _Selector())


def _do_nothing(_loop: object) -> None:
    """There is no other thread that could wake the loop."""


async def _shut_down_executor(_loop: object, timeout: float | None = None) -> None:
    """The executor has no threads to wait for."""


_Loop: Any = asyncio.SelectorEventLoop
_plain_start, _Loop.__init__ = _Loop.__init__, _start
_Loop._make_self_pipe = _Loop._close_self_pipe = _Loop._write_to_self = _do_nothing
_Loop.time = lambda _loop: time.monotonic() - _Selector.paused_seconds
_Loop.shutdown_default_executor = _shut_down_executor
Pending.__await__ = _await  # type: ignore[attr-defined]
