"""`open`, over the functions of `filesystem`. CPython's own would ask the operating system."""

import builtins
import io
import os
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tenon import Error

from . import filesystem

_CREATION = {"r": 0, "w": os.O_CREAT | os.O_TRUNC, "a": os.O_CREAT | os.O_APPEND, "x": os.O_CREAT | os.O_EXCL}

Opener = Callable[[Any, int], int]

# The streams that write to granted folders, in the order in which they were opened.
_granted: list[weakref.ref[io.IOBase]] = []
# The failures to save a file that the body dropped without closing it, which CPython would only print.
_lost_writes: list[BaseException] = []


class FileIO(io.RawIOBase):
    _descriptor = -1
    _closes_descriptor = False

    def __init__(
        self, file: Any, mode: str = "r", closefd: bool = True, opener: Opener | None = None
    ) -> None:
        kind = mode.replace("b", "", 1).replace("+", "", 1)
        if kind not in _CREATION:
            raise ValueError(f"invalid mode: {mode!r}")
        self.name: Any = file if isinstance(file, int) else os.fspath(file)
        self.mode = f"{kind}b{'+' * ('+' in mode)}"
        access = os.O_RDWR if "+" in mode else os.O_RDONLY if kind == "r" else os.O_WRONLY
        descriptor = (
            file if isinstance(file, int) else (opener or os.open)(os.fspath(file), access | _CREATION[kind])
        )
        filesystem.open_file(descriptor)
        self._descriptor, self._closes_descriptor = descriptor, closefd
        if kind == "a":
            self.seek(0, os.SEEK_END)

    def fileno(self) -> int:
        if self.closed:
            raise ValueError("I/O operation on closed file")
        return self._descriptor

    def readable(self) -> bool:
        return "r" in self.mode or "+" in self.mode

    def writable(self) -> bool:
        return self.mode != "rb"

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        data = os.read(self.fileno(), len(target))
        target[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return os.read(self.fileno(), sys.maxsize)

    def write(self, data: Any) -> int:
        return os.write(self.fileno(), data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return os.lseek(self.fileno(), offset, whence)

    def truncate(self, size: int | None = None) -> int:
        size = self.tell() if size is None else size
        os.ftruncate(self.fileno(), size)
        return size

    def close(self) -> None:
        was_open = not self.closed
        super().close()
        if was_open and self._closes_descriptor:
            os.close(self._descriptor)


def _open(
    file: Any,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: Opener | None = None,
) -> Any:
    is_binary = "b" in mode
    if is_binary and ("t" in mode or (encoding, errors, newline) != (None, None, None)):
        raise ValueError("binary mode takes no encoding, errors or newline")
    raw = FileIO(file, mode.replace("t", "", 1), closefd, opener)
    stream: Any = raw
    if buffering or not is_binary:
        stream = (
            io.BufferedRandom if "+" in mode else io.BufferedReader if "r" in mode else io.BufferedWriter
        )(stream)
    if not is_binary:
        encoding = "utf-8" if encoding in (None, "locale") else encoding
        stream = io.TextIOWrapper(stream, encoding, errors, newline, line_buffering=buffering == 1)
        stream.mode = mode
    if filesystem.open_file(raw.fileno()).save:
        _granted.append(weakref.ref(stream))
    return stream


def close_granted() -> None:
    """Saves the files of `dirs` grants that the body left open."""
    while _granted:
        if stream := _granted.pop()():
            with suppress(ValueError):
                stream.close()
    filesystem.close_unsaved()
    if _lost_writes:
        raise _lost_writes[0]


def _note_unraisable(unraisable: "sys.UnraisableHookArgs") -> None:
    if "finalizing file" in (unraisable.err_msg or "") and isinstance(unraisable.exc_value, OSError | Error):
        _lost_writes.append(unraisable.exc_value)
    else:
        sys.__unraisablehook__(unraisable)


def install() -> None:
    sys.unraisablehook = _note_unraisable
    # A plain function would become a method of a class that keeps it, which a built-in function does not.
    vars(builtins)["open"] = vars(sys.modules["tokenize"])["_builtin_open"] = replacement = staticmethod(
        _open
    )
    for module in (io, sys.modules["_io"]):
        vars(module).update(open=replacement, open_code=lambda path: _open(path, "rb"), FileIO=FileIO)
