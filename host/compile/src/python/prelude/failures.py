"""Turns what a body raised into a failure that names the cause, the place and the remedy."""

import os
import sys
from collections.abc import Iterator

from tenon import _export
from tenon._errors import kind_of, message_of

from . import importer, syntax
from .connection import RequestFailed

LINE_MARK = "\n    at line "

_PURE_RELEASES = {"pydantic_core": "pydantic<2"}


def of_call(raised: BaseException) -> Exception:
    body_line = _export.innermost(raised, syntax.FILE.__eq__)
    # A task group's own message does not say what went wrong.
    while isinstance(raised, BaseExceptionGroup):
        raised = raised.exceptions[0]
        body_line = _export.innermost(raised, syntax.FILE.__eq__) or body_line
    line = f"{LINE_MARK}{body_line[1]}" if body_line else ""
    # An HTTP client wraps the host's refusal in its own exception, which often drops the message.
    refusal = next((each for each in _causes(raised) if isinstance(each, RequestFailed)), None)
    if refusal and not _is_raised_by_author(raised):
        return _export.failure(refusal, message_of(refusal) + line)
    cause, remedy = _describe(raised)
    return _export.failure(raised, f"{cause}; {remedy}{line}" if remedy else cause + line)


def of_import(raised: BaseException, line: int) -> str:
    cause, remedy = _describe(raised)
    place = _export.innermost(raised, lambda file: file.startswith(importer.PACKAGES))
    if place and not remedy:
        cause += f", at {_relative(place[0].f_code.co_filename)}:{place[1]}"
        remedy = (
            "that package fails as it is imported in the sandbox; try another version, or another package"
        )
    return f"{cause}{LINE_MARK}{line}\0{remedy or 'correct the module that this line imports'}"


def _describe(raised: BaseException) -> tuple[str, str | None]:
    """The cause, after the place in `lib/` if the failure passed through there, and the remedy."""
    if isinstance(raised, SyntaxError) and (file := raised.filename or "").startswith(importer.PROJECT):
        return f"{_relative(file)}:{raised.lineno}: {syntax.explain(raised)}", None
    cause, remedy = _explain_import(raised) or (message_of(raised), None)
    place = _export.innermost(raised, lambda file: file.startswith(importer.LIB))
    if place and kind_of(raised) != "invalid_input":
        cause = f"{_relative(place[0].f_code.co_filename)}:{place[1]}: {cause}"
    return cause, remedy


def _relative(path: str) -> str:
    return path.removeprefix("/")


def _causes(raised: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while raised is not None and id(raised) not in seen:
        seen.add(id(raised))
        yield raised
        raised = raised.__cause__ or raised.__context__


def _is_raised_by_author(raised: BaseException) -> bool:
    place = _export.innermost(raised, lambda _: True)
    return place is not None and place[0].f_code.co_filename.startswith((syntax.FILE, importer.LIB))


def _explain_import(raised: BaseException) -> tuple[str, str] | None:
    if not isinstance(raised, ImportError):
        return None
    for cause in _causes(raised):
        if isinstance(cause, ImportError) and cause.name:
            inner = getattr(cause, "name_from", None)
            if _is_native(f"{cause.name}.{inner}" if inner else cause.name):
                package = cause.name.partition(".")[0]
                remedy = _PURE_RELEASES.get(package, "a package that is pure Python")
                return f"a body cannot import `{package}`, which needs native code", f"use {remedy} instead"
    if not isinstance(raised, ModuleNotFoundError) or not raised.name or "." in raised.name:
        return None
    place = _export.innermost(raised, lambda file: file.startswith(importer.PACKAGES))
    needed_by = f", which {_relative(place[0].f_code.co_filename)} needs" if place else ""
    if raised.name in sys.stdlib_module_names:
        remedy = "the sandbox lacks that part of the standard library, so use code that does without it"
    else:
        remedy = (
            "add the package that has it with `tenon install --python PACKAGE`, or put it in lib/ "
            "(a submission can import only the standard library)"
        )
    return f"a body cannot import `{raised.name}`{needed_by}", remedy


def _is_native(module: str) -> bool:
    """The host leaves an empty file in place of each native extension."""
    folder, _, name = f"{importer.PACKAGES}/{module.replace('.', '/')}".rpartition("/")
    files = os.listdir(folder) if os.path.isdir(folder) else []
    return any(file.startswith(f"{name}.") and file.endswith(".so") for file in files)
