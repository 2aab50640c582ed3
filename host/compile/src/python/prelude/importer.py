"""Imports from the file system in memory: the standard library, then `lib/`, then the installed packages."""

import builtins
import marshal
import sys
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from importlib.machinery import (
    BuiltinImporter,
    FileFinder,
    FrozenImporter,
    PathFinder,
    SourceFileLoader,
)
from types import CodeType, ModuleType
from typing import Any

from . import memory_files

STANDARD_LIBRARY = "/python"
LIB = "/lib"
PACKAGES = "/python_modules"
PROJECT = (f"{LIB}/", f"{PACKAGES}/")

_ADAPTED = {
    "asyncio": "event_loop",
    "concurrent.futures.thread": "executor",
    "sqlite3": "sqlite",
    "tempfile": "temporary_files",
    "zoneinfo": "time_zones",
}

# The compressed bytecode of modules that are not imported yet, by path.
bytecode: dict[str, bytes] = {}
# This is entered while the top-level code of a module runs.
around_module: Callable[[str, str], AbstractContextManager[None]] = lambda _name, _path: nullcontext()  # noqa: E731


class Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        if self.path in bytecode:
            return code_of(self.path)
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        with around_module(self.name, self.path):
            super().exec_module(module)
            if self.name in _ADAPTED:
                import_module(f".adapters.{_ADAPTED[self.name]}", __package__)


def hide_lib_from_packages() -> None:
    """A package that tries an optional module must not get the project's module of that name."""
    own, plain_import = own_modules(), builtins.__import__

    def checked_import(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        if not level and (top := name.partition(".")[0]) in own:
            importer = getattr((globals or {}).get("__spec__"), "origin", None) or ""
            if importer.startswith(PACKAGES):
                raise ModuleNotFoundError(f"No module named {top!r}", name=top)
        return plain_import(name, globals, locals, fromlist, level)

    builtins.__import__ = checked_import


def own_modules() -> set[str]:
    """The top-level names that an import finds in `lib/`."""
    return _modules_in(LIB) - _modules_in(PACKAGES) - sys.stdlib_module_names


def _modules_in(folder: str) -> set[str]:
    return {name.removesuffix(".py") for name in memory_files.listdir(folder)}


def code_of(path: str) -> CodeType:
    code: CodeType = marshal.loads(zlib.decompress(bytecode[path]))
    return code


def precompile(path: str, source: bytes | bytearray, level: int = 1) -> None:
    bytecode[path] = zlib.compress(marshal.dumps(compile(source, path, "exec", dont_inherit=True)), level)


def add_compiled(path: str, source: bytes) -> None:
    """Adds a module that has bytecode, and an empty file in place of its source."""
    precompile(path, source, zlib.Z_DEFAULT_COMPRESSION)
    memory_files.add(path, b"")


def install() -> None:
    finders: list[Any] = [BuiltinImporter, FrozenImporter, PathFinder]
    sys.meta_path[:] = finders
    sys.path[:] = [STANDARD_LIBRARY, LIB, PACKAGES]
    sys.path_hooks[:] = [FileFinder.path_hook((Loader, [".py"]))]
    sys.path_importer_cache.clear()
    sys.dont_write_bytecode = True
