"""`threading`, in an interpreter that has one thread."""

import threading
import time
from typing import NoReturn


def _start(_thread: threading.Thread) -> NoReturn:
    raise RuntimeError("a body cannot start a thread; use asyncio to overlap requests")


def _wait(_condition: threading.Condition, timeout: float | None = None) -> bool:
    """Events, queues and semaphores wait here. No other thread can notify them."""
    if timeout is None:
        raise RuntimeError("this wait would never end, because a body has no other thread")
    time.sleep(max(timeout, 0))
    return False


def install() -> None:
    threading.Thread.start = _start  # type: ignore[assignment, method-assign]
    threading.Condition.wait = _wait  # type: ignore[assignment, method-assign]
