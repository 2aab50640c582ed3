"""Operations in progress. They all advance while the guest waits for any of them."""

import math
from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

from . import _wit
from ._errors import Error

T = TypeVar("T")

_MAX_MILLISECONDS = 2**63

# The host reports each completion only once.
_reported: set[int] = set()
# The operations that nothing has waited for, by task.
_unawaited: dict[int, "Pending[Any]"] = {}


class Pending(Generic[T]):
    """An operation that the host has started. If nothing waits for it, its failure fails the call."""

    def __init__(self, task: int, finish: Callable[[int], T]) -> None:
        _wit.note_effect()
        self._task = task
        self._finish = finish
        self._outcome: tuple[T] | Error | None = None
        _unawaited[task] = self

    def wait(self, timeout: float | None = None) -> T:
        """Waits for the result. After `timeout` seconds it raises `TimeoutError`, and cancels nothing."""
        _unawaited.pop(self._task, None)
        if timeout is not None:
            first(self, timeout=timeout)
        if self._outcome is None:
            try:
                self._outcome = (self._finish(self._task),)
            except Error as error:
                self._outcome = error
        if isinstance(self._outcome, Error):
            raise self._outcome
        return self._outcome[0]

    def _is_done(self) -> bool:
        return self._outcome is not None or self._task in _reported


def _note_awaited(pending: tuple[Pending[Any], ...]) -> None:
    for each in pending:
        _unawaited.pop(each._task, None)


def settled(returned: T) -> T:
    """Gives a call's result once all that it never waited for has succeeded."""
    if _unawaited:
        gather(*_unawaited.values())
    return returned


def gather(*pending: Pending[T]) -> list[T]:
    """Waits for all, and gives their results in order."""
    _note_awaited(pending)
    return [each.wait() for each in pending]


def first(*pending: Pending[Any], timeout: float | None = None) -> Pending[Any]:
    """The one that completes first. After `timeout` seconds it raises `TimeoutError`."""
    if not pending:
        raise ValueError("there is nothing to wait for")
    _note_awaited(pending)
    timer = None if timeout is None else _start_timer(timeout)
    while not (done := next((each for each in pending if each._is_done()), None)):
        task = _wit.tasks.next()
        if timer is not None and task == timer:
            raise TimeoutError(f"there was no result in {timeout} seconds")
        _reported.add(task)
    if timer is not None:
        _wit.tasks.forget(timer)
    return done


def sleep(seconds: float) -> None:
    """Waits. That counts towards the call's time limit."""
    _wit.tasks.wait(_start_timer(seconds))


def _start_timer(seconds: float) -> int:
    if seconds < 0:
        raise ValueError("a time to wait cannot be negative")
    return cast(int, _wit.tasks.sleep(math.ceil(min(seconds * 1000, _MAX_MILLISECONDS))))
