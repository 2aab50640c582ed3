"""Checks JSON against an SDK's own types, more strictly than the SDK does.

The SDKs keep or drop unknown keys, take any text for an enum, and check an `Iterable` only when it is read.
Here each of those is a mismatch, and a key must be spelled as it is on the wire.
"""

import collections.abc
import datetime
import enum
import functools
import types
import typing
from dataclasses import dataclass, field

import pydantic
import typing_extensions as extensions

WRAPPERS = (typing.Annotated, typing.Required, typing.NotRequired, extensions.ReadOnly)
SCALARS = {
    str: (str,),
    bytes: (str,),
    datetime.datetime: (str,),
    bool: (bool,),
    int: (int,),
    float: (int, float),
    type(None): (type(None),),
}
TAGS = ("type", "role")


@dataclass(frozen=True)
class Checker:
    """`extra` gives, by a type's name, the keys that the service takes although its SDK omits them."""

    extra: dict[str, dict[str, object]] = field(default_factory=dict)
    allows_missing: bool = False

    def mismatches(self, value: object, expected: object, path: str = "$") -> list[str]:
        expected = unwrap(expected)
        origin, arguments = typing.get_origin(expected) or expected, typing.get_args(expected)
        if expected in (typing.Any, object):
            return []
        if origin in (typing.Union, types.UnionType):
            return self.in_union(value, arguments, path)
        if origin is typing.Literal:
            fits = any(value == option and type(value) is type(option) for option in arguments)
        elif origin in SCALARS:
            fits = type(value) in SCALARS[origin]
        elif isinstance(origin, enum.EnumType):
            fits = value in [member.value for member in origin]
        elif members(origin) is not None:
            if isinstance(value, dict):
                return self.in_object(value, origin, path)
            fits = False
        elif origin in (dict, collections.abc.Mapping):
            if isinstance(value, dict):
                return self.in_each(value.items(), arguments, path)
            fits = False
        elif origin in (list, collections.abc.Iterable, collections.abc.Sequence) or is_list_protocol(origin):
            if isinstance(value, list):
                return self.in_each(enumerate(value), arguments, path)
            fits = False
        else:
            # Such a type has no JSON form: it is an SDK's fallback for unknown values, or a file.
            fits = False
        return [] if fits else [f"{path}: {value!r:.80} is not {expected!s:.160}"]

    def in_each(self, items: typing.Iterable[tuple], arguments: tuple, path: str) -> list[str]:
        expected = arguments[-1] if arguments else object
        return [found for key, item in items for found in self.mismatches(item, expected, f"{path}.{key}")]

    def in_object(self, value: dict, expected: type, path: str) -> list[str]:
        name = expected.__name__
        known = {key: (hint, False) for key, hint in self.extra.get(name, {}).items()}
        known = members(expected) | known
        missing = [key for key, (_, is_required) in known.items() if is_required and key not in value]
        found = [] if self.allows_missing else [f"{path}: {name} needs `{key}`" for key in missing]
        other_keys = getattr(expected, "__extra_items__", extensions.NoExtraItems)
        for key, item in value.items():
            if key in known:
                found += self.mismatches(item, known[key][0], f"{path}.{key}")
            elif other_keys in (extensions.NoExtraItems, None):
                found.append(f"{path}: {name} has no `{key}`")
        return found

    def in_union(self, value: object, options: tuple, path: str) -> list[str]:
        """Reports the mismatches of the option that comes closest."""
        results = []
        for option in options:
            if not (found := self.mismatches(value, option, path)):
                return []
            results.append(found)
        wrong_kind = (f"{path}: {value!r:.80} is not", *(f"{path}.{tag}:" for tag in TAGS))
        return min(
            results, key=lambda found: (any(line.startswith(wrong_kind) for line in found), len(found))
        )


def unwrap(hint: object) -> object:
    origin = typing.get_origin(hint)
    if origin in WRAPPERS:
        return unwrap(typing.get_args(hint)[0])
    if isinstance(hint, extensions.TypeAliasType):
        return unwrap(hint.__value__)
    if isinstance(origin, extensions.TypeAliasType):
        return unwrap(origin.__value__[typing.get_args(hint)])
    return hint


def is_list_protocol(origin: object) -> bool:
    return getattr(origin, "__name__", "") == "SequenceNotStr"


@functools.cache
def members(expected: object) -> dict[str, tuple[object, bool]] | None:
    """Each key of an object type, with its type and whether it is required."""
    if extensions.is_typeddict(expected):
        hints = extensions.get_type_hints(expected, include_extras=True)

        def is_required(key: str) -> bool:
            origin = typing.get_origin(hints[key])
            is_default = key in expected.__required_keys__ and origin is not typing.NotRequired
            return origin is typing.Required or is_default

        return {key: (hint, is_required(key)) for key, hint in hints.items()}
    if (
        isinstance(expected, type)
        and issubclass(expected, pydantic.BaseModel)
        and expected.__name__ != "Unset"
    ):
        if not expected.__pydantic_fields_complete__:
            expected.model_rebuild()
        fields = expected.model_fields.items()
        return {info.alias or key: (info.annotation, info.is_required()) for key, info in fields}
    return None
