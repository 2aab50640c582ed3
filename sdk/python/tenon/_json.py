"""Values as they cross to the host: JSON, and text that is valid Unicode."""

import contextlib
import dataclasses
import datetime
import json
import math
from collections.abc import Iterable, Mapping
from decimal import Decimal
from enum import Enum
from typing import Any, ClassVar
from uuid import UUID


class LongDecimal(float):
    """A number that a float would round. It computes as the nearest float, and is written with its digits."""

    is_in_use: ClassVar[bool] = False
    digits: str

    def __new__(cls, value: Any) -> Any:
        """`statistics` gives a result the type of its data, but a result has no digits to keep."""
        return float(value)

    def __reduce__(self) -> tuple[Any, ...]:
        return fraction, (self.digits,)

    def __repr__(self) -> str:
        return self.digits

    def __int__(self) -> int:
        return int(Decimal(self.digits))


# Some libraries, such as jmespath, know a number by the name of its type.
LongDecimal.__name__ = "float"


class Stored:
    """A value that the host stores, and that crosses as its entry."""

    def entry(self) -> Any:
        raise NotImplementedError


def text(value: object) -> str:
    """The bindings abort on half of a surrogate pair, so it becomes U+FFFD."""
    string = value if isinstance(value, str) else str(value)
    return (
        string if string.isascii() else string.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    )


def _plain(value: object) -> object:
    if isinstance(value, Stored):
        return value.entry()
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
        raise TypeError("bytes are not JSON; decode them, or write File(value, NAME) for a file")
    if isinstance(value, Iterable):
        return list(value)
    raise TypeError(f"a value of type {type(value).__name__} is not JSON")


def fraction(digits: str) -> float:
    """A JSON number as a float, which is a `LongDecimal` if a plain one would change it."""
    number = float(digits)
    if repr(number) == digits or Decimal(repr(number)) == Decimal(digits):
        return number
    LongDecimal.is_in_use = True
    exact = float.__new__(LongDecimal, number)
    exact.digits = digits
    return exact


_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain)
_decoder = json.JSONDecoder()
_exact_decoder = json.JSONDecoder(parse_float=fraction)
_NUMBER_SHAPES = bytes.maketrans(b"123456789.E", b"0000000000e")


def _walk(value: object, path: tuple[object, ...]) -> str:
    """Slower than `_encoder`, but it writes a `LongDecimal`'s digits, and knows where an error is."""
    if isinstance(value, LongDecimal):
        return value.digits
    if isinstance(value, dict):
        members = (_encoder.encode({key: 0})[1:-2] + _walk(each, (*path, key)) for key, each in value.items())
        return "{" + ",".join(members) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(_walk(each, (*path, index)) for index, each in enumerate(value)) + "]"
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(
            f"{value} is not JSON; check the arithmetic that gave it, or write None{_place(path)}"
        )
    if value is None or isinstance(value, str | int | float):
        return _encoder.encode(value)
    try:
        plain = _plain(value)
    except TypeError as error:
        raise TypeError(f"{error}{_place(path)}") from None
    return _walk(plain, path)


def _place(path: tuple[object, ...]) -> str:
    return f" (at `{'.'.join(map(str, path))}`)" if path else ""


def encode(value: object) -> str:
    if LongDecimal.is_in_use:
        return text(_walk(value, ()))
    try:
        encoded = _encoder.encode(value)
    except (TypeError, ValueError):
        # This raises the same error with its place, unless the value holds itself or was a generator.
        with contextlib.suppress(RecursionError):
            _walk(value, ())
        raise
    return text(encoded)


def _decoder_for(encoded: str) -> json.JSONDecoder:
    """Only a number of 16 digits, or with an exponent of three, can be more than a float holds."""
    shapes = encoded.encode(errors="replace").translate(_NUMBER_SHAPES, b"+-")
    return _exact_decoder if b"0" * 16 in shapes or b"0e000" in shapes else _decoder


def loads(encoded: str) -> Any:
    """Like `json.loads`, but a long decimal keeps its digits."""
    return _decoder_for(encoded).decode(encoded)


def decode(encoded: str | None, default: object = None) -> Any:
    """Reads what the host wrote, which needs no search for white space around it."""
    return default if encoded is None else _decoder_for(encoded).raw_decode(encoded)[0]
