"""The folders that a `dirs` grant mounts. A file is read and written whole, and a failure is an `OSError`.

`open`, `os` and `pathlib` reach the same folders.
"""

import errno
import os
from typing import Any, NamedTuple

from . import _json, _wit
from ._errors import Error

__all__ = ["Stat", "append", "listdir", "mkdir", "read", "remove", "rename", "rmdir", "stat", "write"]

_ERRNOS = {
    "already_exists": errno.EEXIST,
    "crosses_devices": errno.EXDEV,
    "invalid": errno.EINVAL,
    "io": errno.EIO,
    "is_folder": errno.EISDIR,
    "name_too_long": errno.ENAMETOOLONG,
    "no_space": errno.ENOSPC,
    "not_empty": errno.ENOTEMPTY,
    "not_folder": errno.ENOTDIR,
    "not_found": errno.ENOENT,
    "not_permitted": errno.EACCES,
}


class Denied(PermissionError, Error):
    """No grant allows the access. If nothing catches this, the call fails as `denied`."""

    kind = "denied"


class Stat(NamedTuple):
    kind: str
    """`file`, `folder`, `link` or `other`."""
    size: int
    modified: int
    """Milliseconds since the Unix epoch."""


def read(path: str) -> bytes:
    return _perform("read", path)


def write(path: str, data: bytes) -> None:
    """Creates or replaces a file."""
    _change("write", path, data)


def append(path: str, data: bytes) -> None:
    _change("append", path, data)


def stat(path: str) -> Stat:
    """A path that is not granted is not found."""
    found = _query("stat", path)
    return Stat(found["kind"], found["size"], found["modified"])


def listdir(path: str) -> dict[str, str]:
    """The names in a folder in order, each with its kind."""
    return dict(_query("list", path))


def mkdir(path: str) -> None:
    _change("mkdir", path)


def remove(path: str) -> None:
    _change("remove", path)


def rmdir(path: str) -> None:
    _change("rmdir", path)


def rename(path: str, target: str) -> None:
    _change("rename", path, _json.text(target).encode())


def _query(action: str, path: str) -> Any:
    return _json.decode(_perform(action, path).decode())


def _change(action: str, path: str, argument: bytes = b"") -> None:
    _wit.note_effect()
    _perform(action, path, bytes(argument))


def _perform(action: str, path: str, argument: bytes = b"") -> bytes:
    try:
        return bytes(_wit.fallible(_wit.files.fs, action, _json.text(path), argument))
    except Error as error:
        if error.kind == "denied":
            raise Denied(str(error)) from None
        if error.kind not in _ERRNOS:
            raise
        number = _ERRNOS[error.kind]
    raise OSError(number, os.strerror(number), path)
