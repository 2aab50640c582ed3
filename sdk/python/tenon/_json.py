"""Values as they cross to the host: JSON, and text that is valid Unicode."""

import dataclasses
import datetime
import json
from collections.abc import Iterable, Mapping
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID


def text(value: object) -> str:
    """The bindings abort on half of a surrogate pair, so it becomes U+FFFD."""
    string = value if isinstance(value, str) else str(value)
    return (
        string if string.isascii() else string.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    )


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, Decimal | UUID):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        # The order of a set differs between builds.
        try:
            return sorted(value)
        except TypeError:
            return sorted(value, key=encode)
    if isinstance(value, bytes | bytearray | memoryview):
        raise TypeError("bytes are not JSON; decode them, or use base64.b64encode(value).decode()")
    if isinstance(value, Iterable):
        return list(value)
    raise TypeError(f"a value of type {type(value).__name__} is not JSON")


_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain)
_decoder = json.JSONDecoder()


def encode(value: object) -> str:
    return text(_encoder.encode(value))


def decode(encoded: str | None, default: object = None) -> Any:
    """Reads what the host wrote, which needs no search for white space around it."""
    return default if encoded is None else _decoder.raw_decode(encoded)[0]
