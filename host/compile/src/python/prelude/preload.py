"""Imports a body's modules before the snapshot, so that no call runs their top-level code.

Top-level code that asks the host for anything, such as the time or random bytes, must not be in a snapshot.
Such a module is *deferred*: each call imports it from bytecode, as it does the modules that import it and
the later modules of `lib/`. The instance that finds this out is spoilt, so it gives a plan for another one.
"""

import builtins
import dis
import marshal
import os
import random
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import dropwhile
from types import CodeType, ModuleType
from typing import Any, NoReturn

from tenon import _stdlib, _wit

from . import glue, importer, memory_files

# The host tells a plan from a snapshot by this prefix.
_PLAN = b"plan"
_MAX_ROUNDS = 4
# How much source is read for imports that stand in the functions of packages, which may never run.
_MAX_SPECULATIVE_BYTES = 2 << 20
# How much source of the modules that are still not imported is compiled, in case a call imports them.
_MAX_PRECOMPILED_BYTES = 1 << 20
_MAX_COMPILED_BYTES_IN_SNAPSHOT = 100 << 10
# The functions that import these are for debugging or for a command line.
_NEVER_SPECULATED = {"doctest", "multiprocessing", "pdb", "pydoc", "this", "unittest", "webbrowser"}
# These import a module on nearly every use, in a way that is not found otherwise.
_COMPANIONS = {"anyio": "anyio._backends._asyncio", "asyncio": "concurrent.futures.thread"}
_PURE_INTERFACES = {"crypto", "intl", "log", "types", "web"}
_IMPORT_NAME = dis.opmap["IMPORT_NAME"]


def load(files: list[tuple[str, bytes]], modules: list[str], plan: bytes) -> bytes | None:
    """Returns the next plan, or `None` if this instance is fit for a snapshot."""
    for path, compressed in files:
        memory_files.add(f"/{path}", compressed)
    sys.path_importer_cache.clear()
    if memory_files.listdir(importer.LIB) and memory_files.listdir(importer.PACKAGES):
        importer.hide_lib_from_packages()
    round, planned, compiled = marshal.loads(plan.removeprefix(_PLAN)) if plan else (1, modules, {})
    had_bytecode = set(importer.bytecode)
    importer.bytecode.update(compiled)

    with _watching() as watch:
        for name in planned:
            _import(name)
        if not plan:
            _import_lazy_modules(watch)
    if not plan:
        _precompile(
            {f"/{path}" for path, _ in files if path.endswith(".py")} - importer.bytecode.keys(), watch
        )
    # The compiler leaves much free memory behind, which would count against the limit of every call.
    if watch.asked or watch.source_bytes > _MAX_COMPILED_BYTES_IN_SNAPSHOT:
        deferred = watch.deferred()
        rest = [name for name in watch.paths if name not in deferred] if round < _MAX_ROUNDS else []
        own = {path: code for path, code in importer.bytecode.items() if path not in had_bytecode}
        return _PLAN + marshal.dumps((round + 1, rest, own))

    for name, path in watch.paths.items():
        if name in sys.modules and path.startswith(importer.PROJECT):
            importer.bytecode.pop(path, None)
    return None


def failed_import(imports: Iterable[tuple[str, int, bool]]) -> tuple[BaseException, int] | None:
    """The first import that fails in every call, with its line.

    A failure does not count if it may come from the missing host, or from statements that have not run.
    """
    with _watching() as watch:
        for name, line, is_leading in imports:
            raised = _import(name)
            if raised and (isinstance(raised, ImportError | SyntaxError) or (is_leading and not watch.asked)):
                return raised, line
    return None


def _import(name: str, names_in_it: Iterable[str] = ()) -> BaseException | None:
    try:
        __import__(name, fromlist=tuple(names_in_it))
    except BaseException as raised:
        return raised
    return None


class _Watch:
    """Notes which modules run, which they import, and which ask the host for something."""

    def __init__(self) -> None:
        # The modules' paths by name, in the order in which the modules began.
        self.paths: dict[str, str] = {}
        self.asked: set[str] = set()
        self.source_bytes = 0
        self._importers: defaultdict[str, set[str]] = defaultdict(set)
        self._running = [""]
        self._observations = glue.observations()

    def note_request(self) -> None:
        self.asked.add(self._running[-1])

    def note_observations(self) -> None:
        if self._observations != (observations := glue.observations()):
            self._observations = observations
            self.note_request()
        # A seed in the snapshot would fix the numbers even of calls that never import the module that set it.
        if getattr(getattr(random.seed, "__self__", None), "_seeded_at", 0) is None:
            random.seed()
            self.note_request()

    def note_import(self, name: str) -> None:
        self._importers[name].add(self._running[-1])

    @contextmanager
    def around_module(self, name: str, path: str) -> Iterator[None]:
        self.note_observations()
        self.note_import(name)
        self._importers[name.rpartition(".")[0] or name].add(name)
        self.paths[name] = path
        if path not in importer.bytecode:
            self.compile(path)
        self._running.append(name)
        try:
            yield
        finally:
            self.note_observations()
            self._running.pop()

    def compile(self, path: str) -> None:
        self.source_bytes += len(source := memory_files.read(path))
        importer.precompile(path, source)

    def deferred(self) -> set[str]:
        found, waiting = set(self.asked), list(self.asked)
        while waiting:
            waiting += (new := self._importers[waiting.pop()] - found)
            found |= new
        # A module of `lib/` may depend on what an earlier one did, so it must not overtake that one.
        own = [name for name, path in self.paths.items() if path.startswith(f"{importer.LIB}/")]
        return found.union(dropwhile(lambda name: name not in found, own))


class _HostNeeded(BaseException):
    """Ends a module's top-level code where it needs the host, since any effect would end the whole build."""


class _WatchedInterface:
    def __init__(self, watch: _Watch) -> None:
        self._watch = watch

    def __getattr__(self, name: str) -> NoReturn:
        self._watch.note_request()
        raise _HostNeeded


@contextmanager
def _watching() -> Iterator[_Watch]:
    watch, plain_import, plain_seed = _Watch(), builtins.__import__, random.Random.seed

    def noting_import(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        module = plain_import(name, globals, locals, fromlist, level)
        full_name = getattr(module, "__name__", name) if fromlist else name
        for each in (full_name, *(f"{full_name}.{inner}" for inner in fromlist or ())):
            watch.note_import(each)
        return module

    def seed_lazily(generator: random.Random, a: Any = None, version: int = 2) -> None:
        """A generator that only waits at the top of a module need not keep the module out of the snapshot."""
        if a is None and type(generator) is random.Random:
            generator.__class__ = _stdlib._LazyRandom
        else:
            plain_seed(generator, a, version)

    replacements: list[tuple[object, str, object]] = [
        (builtins, "__import__", noting_import),
        (random.Random, "seed", seed_lazily),
        (importer, "around_module", watch.around_module),
    ]
    for name, interface in vars(_wit).items():
        is_import = isinstance(interface, ModuleType) and interface.__name__.startswith("wit_world.imports.")
        if is_import and name not in _PURE_INTERFACES:
            replacements.append((_wit, name, _WatchedInterface(watch)))
    originals = [getattr(owner, name) for owner, name, _ in replacements]
    for owner, name, replacement in replacements:
        setattr(owner, name, replacement)
    try:
        yield watch
    finally:
        watch.note_observations()
        for (owner, name, _), original in zip(replacements, originals, strict=True):
            setattr(owner, name, original)


def _import_lazy_modules(watch: _Watch) -> None:
    """Imports what the functions of the loaded modules would import, nearest first, except from `lib/`."""
    own = importer.own_modules()
    searched, limit = 0, watch.source_bytes + _MAX_SPECULATIVE_BYTES
    while modules := list(watch.paths.items())[searched:]:
        searched += len(modules)
        for name, path in modules:
            if name in _COMPANIONS:
                _import(_COMPANIONS[name])
            if name not in sys.modules or not path.startswith(importer.PROJECT):
                continue
            package = name if path.endswith("/__init__.py") else name.rpartition(".")[0]
            for imported, level, names_in_it in _imports_in_functions(importer.code_of(path)):
                if level:
                    imported = f"{package.rsplit('.', level - 1)[0]}.{imported}".rstrip(".")
                top = imported.partition(".")[0]
                is_wanted = watch.source_bytes < limit and top not in _NEVER_SPECULATED
                if top not in own and (is_wanted or path.startswith(importer.LIB)):
                    _import(imported, names_in_it or ())


def _imports_in_functions(code: CodeType) -> Iterator[tuple[str, int, tuple[str, ...] | None]]:
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            if _IMPORT_NAME in inner.co_code[::2]:
                yield from vars(dis)["_find_imports"](inner)
            yield from _imports_in_functions(inner)


def _precompile(paths: set[str], watch: _Watch) -> None:
    """Modules near the top of a package come first, because deeper ones are often tests or translations."""
    limit = watch.source_bytes + _MAX_PRECOMPILED_BYTES
    for path in sorted(paths, key=lambda path: (path.count("/"), path)):
        if watch.source_bytes + os.stat(path).st_size <= limit:
            with suppress(SyntaxError, ValueError, RecursionError):
                watch.compile(path)
