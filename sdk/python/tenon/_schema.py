"""JSON Schemas from type hints, and the reading of values that the host has checked against them."""

import dataclasses
import datetime
import inspect
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, Required, Union

from . import _json, files

_NO_DEFAULT = inspect.Parameter.empty
_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
_TIMES: dict[Any, str] = {datetime.datetime: "date-time", datetime.date: "date", datetime.time: "time"}
_LISTS: dict[Any, Any] = {list: list, Sequence: list, Iterable: list, set: set, frozenset: frozenset}


class Shape(NamedTuple):
    schema: dict[str, Any]
    read: Callable[[Any], Any] = lambda value: value


class _Field(NamedTuple):
    name: str
    hint: Any
    is_required: bool
    default: object = _NO_DEFAULT


def of_parameters(function: Callable[..., object]) -> Shape:
    """An object with a property for each parameter. `read` gives the keyword arguments."""
    hints = typing.get_type_hints(function, include_extras=True)
    fields, takes_rest = [], False
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
            raise TypeError(f"`{name}` has no name in the input; make it an ordinary parameter")
        if parameter.kind is parameter.VAR_KEYWORD:
            takes_rest = True
        else:
            default = parameter.default
            fields.append(_Field(name, hints.get(name, Any), default is _NO_DEFAULT, default))
    schema, read = _object(fields, dict, ())
    return Shape(schema, (lambda value: value | read(value)) if takes_rest else read)


def choices(hint: Any) -> list[Any]:
    """The values of a `Literal` or an `Enum`, or of a union of them. Any other type has none."""
    hint = _unaliased(hint)
    if typing.get_origin(hint) in (Union, types.UnionType):
        return [choice for member in typing.get_args(hint) for choice in choices(member)]
    if typing.get_origin(hint) is Literal:
        return list(typing.get_args(hint))
    if isinstance(hint, type) and issubclass(hint, Enum):
        return [member.value for member in hint]
    return [None] if hint is type(None) else []


def _unaliased(hint: Any) -> Any:
    """Sees through `type X = ...` and `NewType`."""
    inner = getattr(hint, "__value__", None) or getattr(hint, "__supertype__", None)
    return hint if inner is None else _unaliased(inner)


def _shape(hint: Any, outer: tuple[Any, ...]) -> Shape:
    if hint in outer:
        raise TypeError(f"{hint} holds itself; use `Any` for the inner one")
    outer = (*outer, hint)
    hint = _unaliased(hint)
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if hint in (Any, object):
        return Shape({})
    if origin in (Required, NotRequired):
        return _shape(arguments[0], outer)
    if origin is Annotated:
        return _annotated(_shape(arguments[0], outer), arguments[1:])
    # JSON does not tell 2 from 2.0.
    if hint is int:
        return Shape({"type": "integer"}, int)
    if hint is float:
        return Shape(
            {"type": "number"}, lambda value: _json.fraction(str(value)) if isinstance(value, int) else value
        )
    if hint in _SCALARS:
        return Shape({"type": _SCALARS[hint]})
    if hint is files.File:
        return Shape({"type": "object", "format": "file"}, files.read)
    if hint in _TIMES:
        return Shape({"type": "string", "format": _TIMES[hint]}, hint.fromisoformat)
    if origin in (Union, types.UnionType):
        return _union([_shape(member, outer) for member in arguments])
    if values := choices(hint):
        kinds = {_SCALARS.get(type(value)) for value in values}
        schema: dict[str, Any] = {"enum": values}
        if len(kinds) == 1 and None not in kinds:
            schema["type"] = kinds.pop()
        return Shape(schema) if origin is Literal else Shape(schema, hint)
    if origin is tuple and arguments and arguments[-1] is not ...:
        return _tuple([_shape(member, outer) for member in arguments])
    if origin is tuple or origin in _LISTS:
        item, collect = _shape(arguments[0] if arguments else Any, outer), _LISTS.get(origin, tuple)
        return Shape({"type": "array", "items": item.schema}, lambda value: collect(map(item.read, value)))
    if origin in (dict, Mapping) and arguments[:1] in ((), (str,), (Any,)):
        member = _shape(arguments[1] if arguments else Any, outer)
        schema = {"type": "object"} | ({"additionalProperties": member.schema} if member.schema else {})
        return Shape(schema, lambda value: {key: member.read(each) for key, each in value.items()})
    if typing.is_typeddict(hint) or dataclasses.is_dataclass(hint):
        return _object(_fields(hint), hint, outer)
    raise TypeError(f"{hint} has no JSON Schema; use JSON's own types, a TypedDict, a dataclass or an Enum")


def _annotated(shape: Shape, notes: Iterable[object]) -> Shape:
    schema = dict(shape.schema)
    for note in notes:
        if isinstance(note, str):
            schema["description"] = note
        elif isinstance(note, Mapping):
            schema.update(note)
    return Shape(schema, shape.read)


def _tuple(members: list[Shape]) -> Shape:
    size = {"minItems": len(members), "maxItems": len(members)}
    return Shape(
        {"type": "array", "prefixItems": [member.schema for member in members], **size},
        lambda value: tuple(member.read(each) for member, each in zip(members, value, strict=True)),
    )


def _union(members: list[Shape]) -> Shape:
    def read(value: Any) -> Any:
        return next((member.read(value) for member in members if _fits(member.schema, value)), value)

    return Shape({"anyOf": [member.schema for member in members]}, read)


def _fits(schema: Mapping[str, Any], value: Any) -> bool:
    """Tells the members of a union apart: by type, by choices, and by the properties of an object."""
    plain_type = float if isinstance(value, float) else type(value)
    kind = _SCALARS.get(plain_type) or ("array" if isinstance(value, list) else "object")
    kinds = {kind, "number"} if kind == "integer" else {kind}
    if schema.get("type", kind) not in kinds or value not in schema.get("enum", [value]):
        return False
    if kind != "object":
        return True
    present = [(each, value[name]) for name, each in schema.get("properties", {}).items() if name in value]
    return all(name in value for name in schema.get("required", ())) and all(_fits(*pair) for pair in present)


def _fields(record: Any) -> list[_Field]:
    hints = typing.get_type_hints(record, include_extras=True)
    if typing.is_typeddict(record):
        return [_Field(name, hint, _is_required(record, name, hint)) for name, hint in hints.items()]
    fields = []
    for field in dataclasses.fields(record):
        default = _NO_DEFAULT if field.default is dataclasses.MISSING else field.default
        is_required = default is _NO_DEFAULT and field.default_factory is dataclasses.MISSING
        fields += [_Field(field.name, hints[field.name], is_required, default)] if field.init else []
    return fields


def _is_required(record: Any, name: str, hint: Any) -> bool:
    # `__required_keys__` misses the marks in annotations that are strings.
    mark = typing.get_origin(hint)
    return mark is Required or (mark is not NotRequired and name in record.__required_keys__)


def _object(fields: list[_Field], make: Callable[..., Any], outer: tuple[Any, ...]) -> Shape:
    shapes = {field.name: _shape(field.hint, outer) for field in fields}
    properties = {name: dict(shape.schema) for name, shape in shapes.items()}
    for field in fields:
        if field.default is not _NO_DEFAULT and field.default is not None:
            properties[field.name]["default"] = _json.decode(_json.encode(field.default))
    required = [field.name for field in fields if field.is_required]
    return Shape(
        {"type": "object", "properties": properties} | ({"required": required} if required else {}),
        lambda value: make(
            **{name: shape.read(value[name]) for name, shape in shapes.items() if name in value}
        ),
    )
