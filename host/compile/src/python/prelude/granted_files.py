"""The files of a `dirs` grant, with the same functions as `memory_files`. A file is read and saved whole."""

import os
from collections.abc import Callable

from tenon import fs
from tenon.fs import mkdir, remove, rename, rmdir

__all__ = ["exists", "listdir", "mkdir", "open_to_write", "read", "remove", "rename", "rmdir", "stat"]


class _NotGranted(fs.Denied, FileNotFoundError):
    """Code that reads an optional file expects it to be missing, and not to be refused."""


def read(path: str) -> bytes:
    try:
        return fs.read(path)
    except fs.Denied as denied:
        raise _NotGranted(str(denied)) from None


def exists(path: str) -> bool:
    try:
        fs.stat(path)
    except FileNotFoundError:
        return False
    return True


def stat(path: str) -> tuple[bool, int, int]:
    found = fs.Stat("folder", 0, 0) if path == "/" else fs.stat(path)
    return found.kind == "folder", found.size, found.modified


def listdir(path: str) -> dict[str, bool]:
    return {name: kind == "folder" for name, kind in fs.listdir(path).items()}


def open_to_write(path: str, flags: int) -> tuple[bytearray, Callable[[], None]]:
    """The content, and a function that saves it."""
    if flags & os.O_CREAT:
        # This creates the file, and shows a refusal where the code expects it.
        fs.append(path, b"")
    is_appending = flags & os.O_APPEND and not flags & os.O_TRUNC
    is_unread = flags & os.O_TRUNC or (is_appending and flags & os.O_ACCMODE == os.O_WRONLY)
    content = bytearray(b"" if is_unread else fs.read(path))
    saved = len(content)

    def save() -> None:
        nonlocal saved
        if is_appending:
            fs.append(path, bytes(content[saved:]))
        else:
            fs.write(path, bytes(content))
        saved = len(content)

    return content, save
