"""Ties the standard library to the host, where a snapshot would otherwise freeze it."""

import os
import random
import time
from typing import Any

from . import _wit
from ._tasks import sleep

_SEED_BYTES = 16
_UNSEEDED = -1


class _LazyRandom(random.Random):
    """Seeds itself at its first use in a call, and again after each effect.

    A retry sees the same numbers only as far as the last effect that it must not repeat. A seed of
    the author's own choosing stays.
    """

    _seeded_at: int | None = _UNSEEDED

    def seed(self, a: Any = None, version: int = 2) -> None:
        if a is not None:
            super().seed(a, version)
        self._seeded_at = _UNSEEDED if a is None else None
        self.gauss_next = None

    def random(self) -> float:
        self._refresh()
        return super().random()

    def getrandbits(self, k: int, /) -> int:
        self._refresh()
        return super().getrandbits(k)

    def getstate(self) -> tuple[Any, ...]:
        self._refresh()
        return super().getstate()

    def setstate(self, state: tuple[Any, ...]) -> None:
        super().setstate(state)
        self._seeded_at = None

    def _refresh(self) -> None:
        if self._seeded_at is not None and self._seeded_at != _wit.effects:
            super().seed(int.from_bytes(os.urandom(_SEED_BYTES)))
            self._seeded_at = _wit.effects


def install() -> None:
    """Comes before other imports, which may keep the functions that it replaces."""
    time.sleep = sleep  # type: ignore[assignment]
    generator = _LazyRandom()
    for name in random.__all__:
        if isinstance(getattr(getattr(random, name), "__self__", None), random.Random):
            setattr(random, name, getattr(generator, name))
