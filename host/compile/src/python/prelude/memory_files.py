"""The files in the instance's memory: modules and their data, and `/tmp`, which lasts for one call."""

import errno
import os
import zlib
from functools import cache
from typing import Any

from . import granted_files

TEMPORARY = "/tmp"
# `Path.home()` fails unless there is one.
HOME = "/nonexistent"
# Every file has the same time, 2000-01-01, because reading the clock would keep a module out of the snapshot.
MODIFIED = 946_684_800_000

# A read-only file is `bytes`, compressed with gzip. A writable file is a `bytearray`.
Folder = dict[str, "Folder | bytes | bytearray"]
Node = Folder | bytes | bytearray

_GZIP = 31
# Libraries look for the system's files as they are imported, and tracebacks for those of the engine's build.
# These folders exist from the start, so that the host is not asked.
_FOLDERS = "bundled dev etc lib nonexistent proc python_modules sys tmp usr world"
_root: Folder = {name: {} for name in _FOLDERS.split()}


def error(number: int, *path: str) -> OSError:
    return OSError(number, os.strerror(number), *path)


def add(path: str, compressed: bytes) -> None:
    *folders, name = path.split("/")[1:]
    folder: Any = _root
    for each in folders:
        folder = folder.setdefault(each, {})
    folder[name] = compressed


def has(path: str) -> bool:
    return path.split("/")[1] in _root and not (is_writable(path) and _is_temporary_granted())


@cache
def _is_temporary_granted() -> bool:
    """What a body writes to a granted `/tmp` must not end with the call."""
    return granted_files.exists(TEMPORARY)


def is_writable(path: str) -> bool:
    return f"{path}/".startswith(f"{TEMPORARY}/")


def stat(path: str) -> tuple[bool, int, int]:
    node = _existing(path)
    # The format of gzip ends with the size.
    size = int.from_bytes(node[-4:], "little") if isinstance(node, bytes) else len(node)
    return isinstance(node, dict), size, MODIFIED


def listdir(path: str) -> dict[str, bool]:
    if not isinstance(folder := _existing(path), dict):
        raise error(errno.ENOTDIR, path)
    return {name: isinstance(folder[name], dict) for name in sorted(folder)}


def read(path: str) -> bytes | bytearray:
    if isinstance(node := _existing(path), dict):
        raise error(errno.EISDIR, path)
    return zlib.decompress(node, _GZIP) if node and isinstance(node, bytes) else node


def open_to_write(path: str, flags: int) -> tuple[bytes | bytearray, None]:
    if path == os.devnull:
        return bytearray(), None
    folder, name = _writable_place(path)
    if flags & os.O_CREAT:
        folder.setdefault(name, bytearray())
    return read(path), None


def mkdir(path: str) -> None:
    if _find(path) is not None:
        raise error(errno.EEXIST, path)
    folder, name = _writable_place(path)
    folder[name] = {}


def rmdir(path: str) -> None:
    if listdir(path):
        raise error(errno.ENOTEMPTY, path)
    folder, name = _writable_place(path)
    del folder[name]


def remove(path: str) -> None:
    read(path)
    folder, name = _writable_place(path)
    del folder[name]


def rename(source: str, target: str) -> None:
    node, replaced = _existing(source), _find(target)
    (old_folder, old_name), (folder, name) = _writable_place(source), _writable_place(target)
    if target.startswith(f"{source}/"):
        raise error(errno.EINVAL, target)
    if replaced is not None and replaced is not node:
        (rmdir if isinstance(node, dict) else remove)(target)
    folder[name] = old_folder.pop(old_name)


def _find(path: str) -> Node | None:
    node: Node | None = _root
    for name in path.split("/")[1:]:
        node = node.get(name) if isinstance(node, dict) else None
    return node


def _existing(path: str) -> Node:
    if (node := _find(path)) is None:
        raise error(errno.ENOENT, path)
    return node


def _writable_place(path: str) -> tuple[Folder, str]:
    """The folder that holds `path`, and the name in it."""
    parent, name = os.path.split(path)
    if not is_writable(parent):
        raise PermissionError(errno.EROFS, f"it is read-only; write in {TEMPORARY} or a granted folder", path)
    if not isinstance(folder := _find(parent), dict):
        raise error(errno.ENOENT, path)
    return folder, name
