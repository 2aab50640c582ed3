"""The functions of `os` for files. A path leads into memory, or else to a folder of the `dirs` grant."""

import errno
import os
import posix
import shutil
import stat
import sys
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from types import ModuleType
from typing import Any, Self

from . import granted_files, memory_files
from .memory_files import error

AnyPath = str | bytes | os.PathLike[Any]

_working_folder = "/"
_plain_expanduser: Callable[[AnyPath], str | bytes] = os.path.expanduser  # type: ignore[assignment]


@dataclass(slots=True, eq=False)
class OpenFile:
    path: str
    flags: int
    content: bytes | bytearray
    # This hands the content to the host, for a file that is written in a granted folder.
    save: Callable[[], None] | None
    position: int = 0

    def allows(self, access: int) -> bool:
        return self.flags & os.O_ACCMODE in (access, os.O_RDWR)

    def writable_content(self) -> bytearray:
        if not (self.allows(os.O_WRONLY) and isinstance(self.content, bytearray)):
            raise error(errno.EBADF)
        if self.save:
            _unsaved[self] = None
        return self.content


_open_files: dict[int, OpenFile] = {}
_unsaved: dict[OpenFile, None] = {}
_descriptors = count(3)


def open_file(descriptor: int) -> OpenFile:
    if descriptor not in _open_files:
        raise error(errno.EBADF)
    return _open_files[descriptor]


def close_unsaved() -> None:
    while _unsaved:
        _save(next(iter(_unsaved)))


def _save(file: OpenFile) -> None:
    if file.save and file in _unsaved:
        del _unsaved[file]
        file.save()


def _save_before_using(path: str) -> None:
    """Whatever uses a file by its name sees what has been written to it, as on a disk."""
    for file in [file for file in _unsaved if file.path == path]:
        _save(file)


def _locate(path: AnyPath) -> tuple[ModuleType, str]:
    """The module that has the file, and the file's absolute path."""
    if not (text := os.fsdecode(path)):
        raise error(errno.ENOENT, text)
    absolute = os.path.normpath(f"/{os.path.join(_working_folder, text).lstrip('/')}")
    if memory_files.has(absolute):
        return memory_files, absolute
    _save_before_using(absolute)
    return granted_files, absolute


def _status(path: str, is_folder: bool, size: int, milliseconds: int) -> os.stat_result:
    mode = stat.S_IFDIR | 0o755 if is_folder else stat.S_IFREG | 0o644
    times = [
        time for time in (milliseconds // 1000, milliseconds / 1000, milliseconds * 10**6) for _ in "amc"
    ]
    name = os.fsencode(path)
    return os.stat_result((mode, zlib.crc32(name) << 32 | zlib.adler32(name), 1, 1, 0, 0, size, *times))


class _Entry:
    """What `os.DirEntry` is to a real folder."""

    def __init__(self, path: Any, is_folder: bool) -> None:
        self.name, self.path, self._is_folder = os.path.basename(path), path, is_folder

    def __fspath__(self) -> Any:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return _Calls.stat(self.path)

    def inode(self) -> int:
        return self.stat().st_ino

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self._is_folder

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return not self.is_dir()

    def is_symlink(self) -> bool:
        return False

    is_junction = is_symlink


class _Entries(Iterator[_Entry]):
    def __init__(self, entries: list[_Entry]) -> None:
        self._entries = iter(entries)

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __enter__(self) -> Self:
        return self

    def close(self, *_: object) -> None:
        self._entries = iter(())

    __exit__ = close


class _Calls:
    """The functions that replace those of `os`. Like those, they do not become methods of a class."""

    @staticmethod
    def getcwd() -> str:
        return _working_folder

    @staticmethod
    def getcwdb() -> bytes:
        return os.fsencode(_working_folder)

    @staticmethod
    def chdir(path: AnyPath) -> None:
        global _working_folder
        files, absolute = _locate(path)
        if not files.stat(absolute)[0]:
            raise error(errno.ENOTDIR, absolute)
        _working_folder = absolute

    @staticmethod
    def stat(path: AnyPath | int, *, dir_fd: None = None, follow_symlinks: bool = True) -> os.stat_result:
        if isinstance(path, int):
            file = open_file(path)
            return _status(file.path, False, len(file.content), memory_files.MODIFIED)
        files, absolute = _locate(path)
        return _status(absolute, *files.stat(absolute))

    lstat = fstat = stat

    @staticmethod
    def access(path: AnyPath, mode: int, **_: object) -> bool:
        if not os.path.exists(path):
            return False
        files, absolute = _locate(path)
        return files is granted_files or memory_files.is_writable(absolute) or not mode & os.W_OK

    @staticmethod
    def listdir(path: AnyPath = ".") -> list[Any]:
        files, absolute = _locate(path)
        names = list(files.listdir(absolute))
        return [*map(os.fsencode, names)] if isinstance(path, bytes) else names

    @staticmethod
    def scandir(path: Any = ".") -> _Entries:
        files, absolute = _locate(path)
        encode: Any = os.fsencode if isinstance(path, bytes) else str
        entries = files.listdir(absolute).items()
        return _Entries([_Entry(os.path.join(path, encode(name)), is_folder) for name, is_folder in entries])

    @staticmethod
    def readlink(path: AnyPath) -> str:
        _Calls.stat(path)
        raise error(errno.EINVAL, os.fsdecode(path))

    @staticmethod
    def mkdir(path: AnyPath, mode: int = 0o777) -> None:
        files, absolute = _locate(path)
        files.mkdir(absolute)

    @staticmethod
    def rmdir(path: AnyPath, *, dir_fd: None = None) -> None:
        files, absolute = _locate(path)
        files.rmdir(absolute)

    @staticmethod
    def unlink(path: AnyPath, *, dir_fd: None = None) -> None:
        files, absolute = _locate(path)
        files.remove(absolute)

    remove = unlink

    @staticmethod
    def rename(src: AnyPath, dst: AnyPath) -> None:
        (files, source), (target_files, target) = _locate(src), _locate(dst)
        if files is not target_files:
            raise error(errno.EXDEV, source)
        files.rename(source, target)

    replace = rename

    @staticmethod
    def chmod(path: AnyPath | int, *_: object, **__: object) -> None:
        """Permissions and times cannot be changed, so this only checks that the file exists."""
        _Calls.stat(path)

    utime = chmod

    @staticmethod
    def open(path: AnyPath, flags: int, mode: int = 0o777, *, dir_fd: None = None) -> int:
        files, absolute = _locate(path)
        if flags & os.O_CREAT and flags & os.O_EXCL and os.path.exists(absolute):
            raise error(errno.EEXIST, absolute)
        is_writing = flags & os.O_ACCMODE in (os.O_WRONLY, os.O_RDWR) or flags & os.O_CREAT
        content, save = files.open_to_write(absolute, flags) if is_writing else (files.read(absolute), None)
        file = OpenFile(absolute, flags, content, save)
        if flags & os.O_TRUNC:
            file.writable_content().clear()
        _open_files[descriptor := next(_descriptors)] = file
        return descriptor

    @staticmethod
    def fsync(fd: int) -> None:
        _save(open_file(fd))

    fdatasync = fsync

    @staticmethod
    def close(fd: int) -> None:
        file = open_file(fd)
        del _open_files[fd]
        _save(file)

    @staticmethod
    def isatty(fd: int) -> bool:
        return False

    @staticmethod
    def read(fd: int, length: int) -> bytes:
        if not (file := open_file(fd)).allows(os.O_RDONLY):
            raise error(errno.EBADF)
        data = bytes(file.content[file.position : file.position + length])
        file.position += len(data)
        return data

    @staticmethod
    def write(fd: int, data: Any) -> int:
        data = bytes(memoryview(data))
        if fd in (1, 2):
            (sys.stdout if fd == 1 else sys.stderr).write(data.decode(errors="replace"))
            return len(data)
        file = open_file(fd)
        content = file.writable_content()
        start = len(content) if file.flags & os.O_APPEND else file.position
        content.extend(bytes(max(start - len(content), 0)))
        file.position = start + len(data)
        content[start : file.position] = data
        return len(data)

    @staticmethod
    def lseek(fd: int, offset: int, whence: int) -> int:
        file = open_file(fd)
        position = offset + (0, file.position, len(file.content))[whence]
        if position < 0:
            raise error(errno.EINVAL)
        file.position = position
        return position

    @staticmethod
    def ftruncate(fd: int, length: int) -> None:
        content = open_file(fd).writable_content()
        content[length:] = bytes(max(length - len(content), 0))


def _expanduser(path: AnyPath) -> str | bytes:
    text = os.fsdecode(expanded := _plain_expanduser(path))
    if text.partition("/")[0] != "~":
        return expanded
    text = memory_files.HOME + text[1:]
    return text if isinstance(expanded, str) else os.fsencode(text)


def install() -> None:
    vars(os.path)["expanduser"] = _expanduser
    for name, function in vars(_Calls).items():
        if not name.startswith("_"):
            for module in (os, posix):
                setattr(module, name, function)
    # The other implementation opens folders, which cannot be done here.
    vars(shutil)["_rmtree_impl"] = vars(shutil)["_rmtree_unsafe"]
