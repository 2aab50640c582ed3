"""The component's exports. Tenon's build calls this; a plugin does not."""

import random
from collections.abc import Callable, Mapping
from enum import Enum
from importlib import import_module
from types import FrameType
from typing import Any

from . import _json, _stdlib, _wit
from ._errors import InvalidInput, kind_of, message_of
from ._plugin import Offer, Plugin
from ._tasks import settled

# Imported on demand by the standard library, which a component can do only while it is built.
_LATE_IMPORTS = (
    "_strptime",
    "encodings.ascii",
    "encodings.cp1252",
    "encodings.idna",
    "encodings.latin_1",
    "encodings.unicode_escape",
    "encodings.utf_8_sig",
    "encodings.utf_16",
    "encodings.utf_16_be",
    "encodings.utf_16_le",
    "encodings.utf_32",
    "traceback",
    "unicodedata",
    "warnings",
)
# Where componentize-py mounts the plugin's own folder, the first on its path.
_OWN_FOLDER = "/0/"


def prepare() -> None:
    _stdlib.install()
    for name in _LATE_IMPORTS:
        import_module(name)


def guest_of(module: str) -> type:
    """The class that componentize-py exports, for the one `Plugin` that `module` holds."""
    prepare()
    plugins = {
        id(value): value for value in vars(import_module(module)).values() if isinstance(value, Plugin)
    }
    if len(plugins) != 1:
        raise LookupError(f"{module} must hold one plugin, as in `plugin = tenon.Plugin(NAME)`")
    (plugin,) = plugins.values()
    manifest = manifest_record(plugin.manifest())
    random.seed()

    class Guest:
        def describe(self) -> Any:
            return manifest

        def call_tool(self, name: str, input: str) -> str:
            return _call(plugin._tools, name, input, _json.encode)

        def run_node(self, name: str, data: str) -> str:
            return _call(plugin._nodes, name, data, handle_of)

    return Guest


def manifest_record(manifest: Mapping[str, Any]) -> Any:
    """The WIT record, from the form that `Plugin.manifest` gives."""
    tools = [
        _wit.guest.Tool(
            **_texts(tool, "name", "description"),
            input_schema=_json.encode(tool["input_schema"]),
            idempotent=bool(tool["idempotent"]),
            extra=_extra(tool),
        )
        for tool in manifest["tools"]
    ]
    nodes = [
        _wit.guest.Node(
            **_texts(node, "name", "description", "label", "icon", "category"),
            handles=[_json.text(handle) for handle in node["handles"]],
            config_schema=_json.encode(node["config_schema"]),
            toolable=bool(node["toolable"]),
            tool_exposure=None if node.get("tool_exposure") is None else _json.encode(node["tool_exposure"]),
            idempotent=bool(node["idempotent"]),
            extra=_extra(node),
        )
        for node in manifest["nodes"]
    ]
    texts = _texts(manifest, "name", "version", "description")
    return _wit.guest.Manifest(
        **texts, tools=tools, nodes=nodes, needs=_json.encode(manifest["needs"]), extra="{}"
    )


def _extra(spec: Mapping[str, Any]) -> str:
    extra = {
        "require_approval": bool(spec.get("require_approval")),
        "output_schema": spec.get("output_schema"),
    }
    return _json.encode(extra)


def handle_of(returned: object) -> str:
    if isinstance(returned, Enum):
        returned = returned.value
    if returned is None:
        return "default"
    if isinstance(returned, int):
        return _json.encode(returned)
    if isinstance(returned, str):
        return _json.text(returned)
    raise TypeError("a node returns the name of a handle; write results with state.set(path, value)")


def failure(raised: BaseException, message: str) -> Exception:
    """What the bindings turn into the error of a WIT `result`."""
    error: Exception = _wit.results.Err(_wit.types.Error(_json.text(kind_of(raised)), _json.text(message)))
    return error


def innermost(raised: BaseException, is_wanted: Callable[[str], bool]) -> tuple[FrameType, int] | None:
    """The last frame of the traceback whose file is wanted, and its line."""
    found, traceback = None, raised.__traceback__
    while traceback:
        if is_wanted(traceback.tb_frame.f_code.co_filename):
            found = traceback.tb_frame, traceback.tb_lineno
        traceback = traceback.tb_next
    return found


def _texts(fields: Mapping[str, Any], *names: str) -> dict[str, str]:
    return {name: _json.text(fields[name]) for name in names}


def _call(offers: Mapping[str, Offer], name: str, encoded: str, finish: Callable[[object], str]) -> str:
    try:
        if name not in offers:
            raise InvalidInput(f"this plugin has no `{name}`")
        return settled(finish(offers[name].function(**_arguments(offers[name], encoded))))
    except BaseException as raised:
        message = message_of(raised)
        place = innermost(raised, lambda file: file.startswith(_OWN_FOLDER))
        if place and kind_of(raised) == "guest_error":
            message = f"{place[0].f_code.co_filename.removeprefix(_OWN_FOLDER)}:{place[1]}: {message}"
        raise failure(raised, message) from None


def _arguments(offer: Offer, encoded: str) -> dict[str, Any]:
    try:
        return offer.read(_json.decode(encoded))
    except (TypeError, ValueError) as cause:
        raise InvalidInput(str(cause)) from cause
