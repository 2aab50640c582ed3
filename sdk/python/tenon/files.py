"""Files as values. A `File` in a result or a state write is stored, and becomes a file entry."""

import io
from collections.abc import Mapping
from typing import Any

from . import _json, _wit

__all__ = ["File", "read"]


class File(io.BytesIO, _json.Stored):
    """A binary file in memory, which libraries can read from and save to. Text is encoded as UTF-8.

    Without a `mime_type`, the host guesses the type from the name.
    """

    def __init__(self, content: bytes | bytearray | str = b"", name: str = "", mime_type: str = "") -> None:
        super().__init__(_json.text(content).encode() if isinstance(content, str) else content)
        self.name = name
        self.mime_type = mime_type
        self._stored: tuple[tuple[str, str, bytes], Any] | None = None
        self._final: bytes | None = None

    @property
    def content(self) -> bytes:
        """All of the bytes, wherever the position is, and also after the file is closed."""
        return self.getvalue() if self._final is None else self._final

    @property
    def text(self) -> str:
        """The content as UTF-8, without a byte order mark."""
        return self.content.decode("utf-8-sig")

    def close(self) -> None:
        # A `with` block or a text wrapper closes the file that it has filled.
        self._final = self.content
        super().close()

    def entry(self) -> Any:
        """Stores the file as it is now, and returns its entry."""
        version = (_json.text(self.name), _json.text(self.mime_type), self.content)
        if self._stored is None or self._stored[0] != version:
            self._stored = version, _json.decode(_wit.fallible(_wit.files.store, *version))
        return dict(self._stored[1])


def read(entry: Mapping[str, Any] | File) -> File:
    """The file behind an entry that this call was handed, such as one of `attachments` in the state."""
    if isinstance(entry, File):
        return entry
    content = _wit.fallible(_wit.files.read, _json.encode(entry))
    file = File(content, entry.get("name", ""), entry["mime_type"])
    file._stored = (file.name, file.mime_type, file.content), dict(entry)
    return file
