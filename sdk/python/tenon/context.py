"""The circumstances of this call.

A paused or interrupted call continues by running again from its start. It then sees the same times,
random bytes and results as before, also through `time`, `datetime`, `random`, `secrets` and `uuid`.
"""

from datetime import UTC, datetime, timedelta
from typing import Any

from . import _json, _wit
from .state import get

__all__ = ["attempt", "get", "idempotency_key", "node_id", "now", "random", "run_id"]

run_id: str
node_id: str
attempt: int
idempotency_key: str
"""The same for every attempt at one step. Send it to a service that discards duplicates."""

_MAX_RANDOM_BYTES = 65_536


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"context has no `{name}`; it has {', '.join(__all__)}")
    return _json.decode(_wit.context.info()).get(name)


def now() -> datetime:
    """The time in UTC, to the millisecond."""
    return datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=_wit.context.now())


def random(length: int) -> bytes:
    """Unpredictable bytes."""
    starts = range(0, length, _MAX_RANDOM_BYTES)
    return b"".join(_wit.context.random(min(length - start, _MAX_RANDOM_BYTES)) for start in starts)
