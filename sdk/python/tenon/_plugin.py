"""A plugin, and the decorators that add tools and node types to it."""

import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar, overload

from . import _schema

F = TypeVar("F", bound=Callable[..., object])


class Offer(NamedTuple):
    """A tool or a node type: what the manifest says of it, and how it takes its input."""

    function: Callable[..., object]
    spec: dict[str, Any]
    read: Callable[[Any], dict[str, Any]]


class Plugin:
    """All that one component offers. `needs` has the shape of a definition's, and asks without granting."""

    def __init__(
        self,
        name: str,
        *,
        version: str = "0.1.0",
        description: str = "",
        needs: Mapping[str, object] | None = None,
    ) -> None:
        self.name = name
        self.version = version
        self.description = description
        self.needs = dict(needs or {})
        self._tools: dict[str, Offer] = {}
        self._nodes: dict[str, Offer] = {}

    @overload
    def tool(self, function: F, /) -> F: ...

    @overload
    def tool(
        self,
        /,
        *,
        name: str | None = None,
        idempotent: bool = False,
        require_approval: bool = False,
        output_schema: dict[str, Any] | None = None,
    ) -> Callable[[F], F]: ...

    def tool(
        self,
        function: F | None = None,
        /,
        *,
        name: str | None = None,
        idempotent: bool = False,
        require_approval: bool = False,
        output_schema: dict[str, Any] | None = None,
    ) -> F | Callable[[F], F]:
        """Makes a function a tool. Its parameters are the input, and its docstring is what models read.

        `idempotent` says that sending its requests twice does no more than sending them once. With
        `require_approval`, each call waits for a person. `output_schema` is the JSON Schema of its result.
        """

        def add(function: F) -> F:
            spec: dict[str, Any] = {"idempotent": idempotent, "require_approval": require_approval}
            if output_schema is not None:
                spec["output_schema"] = output_schema
            _add(self._tools, name or function.__name__, function, "input_schema", spec)
            return function

        return add(function) if function else add

    @overload
    def node(self, function: F, /) -> F: ...

    @overload
    def node(
        self,
        /,
        *,
        name: str | None = None,
        label: str | None = None,
        icon: str = "puzzle",
        category: str = "custom",
        handles: Sequence[str] | None = None,
        toolable: bool = False,
        tool_exposure: Mapping[str, object] | None = None,
        idempotent: bool = False,
        require_approval: bool = False,
    ) -> Callable[[F], F]: ...

    def node(
        self,
        function: F | None = None,
        /,
        *,
        name: str | None = None,
        label: str | None = None,
        icon: str = "puzzle",
        category: str = "custom",
        handles: Sequence[str] | None = None,
        toolable: bool = False,
        tool_exposure: Mapping[str, object] | None = None,
        idempotent: bool = False,
        require_approval: bool = False,
    ) -> F | Callable[[F], F]:
        """Makes a function a node type. Its parameters are the node's `data`.

        It returns a handle, or `None` for `default`. The handles are those of its return type, a
        `Literal` or an `Enum`, unless `handles` lists them. With `toolable`, an agent may use the
        node as a tool, which looks like `tool_exposure`: `{slug, description, parameters}`. With
        `require_approval`, each use, as a step or as a tool, waits for a person.
        """

        def add(function: F) -> F:
            own_name = name or function.__name__
            spec = {
                "label": label or own_name.replace("_", " ").capitalize(),
                "icon": icon,
                "category": category,
                "handles": list(handles or _handles(function)),
                "toolable": toolable,
                "tool_exposure": tool_exposure,
                "idempotent": idempotent,
                "require_approval": require_approval,
            }
            _add(self._nodes, own_name, function, "config_schema", spec)
            return function

        return add(function) if function else add

    def manifest(self) -> dict[str, Any]:
        """What the plugin says of itself, schemas included. This works outside Tenon too."""
        return {
            "name": self.name,
            "version": self.version,
            "description": self.description,
            "needs": self.needs,
            "tools": [offer.spec for offer in self._tools.values()],
            "nodes": [offer.spec for offer in self._nodes.values()],
        }


def _add(
    offers: dict[str, Offer],
    name: str,
    function: Callable[..., object],
    schema_key: str,
    spec: dict[str, Any],
) -> None:
    if name in offers:
        raise ValueError(f"`{name}` is defined twice; give one of them another `name`")
    if inspect.iscoroutinefunction(function):
        raise TypeError(f"`{name}` is async; make it a plain function, and overlap requests with http.start")
    schema, read = _schema.of_parameters(function)
    described = {"name": name, "description": inspect.getdoc(function) or "", schema_key: schema}
    offers[name] = Offer(function, described | spec, read)


def _handles(function: Callable[..., object]) -> list[str]:
    returned = typing.get_type_hints(function).get("return", type(None))
    handles = ["default" if choice is None else choice for choice in _schema.choices(returned)]
    if not handles or not all(isinstance(handle, str) for handle in handles):
        raise TypeError(
            f"`{function.__name__}` must return None, a Literal or an Enum of text, or list `handles`"
        )
    return list(dict.fromkeys(handles))
