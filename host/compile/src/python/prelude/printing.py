"""The standard streams, which lead to the run's log."""

import io
import sys
from collections.abc import Callable

from tenon import log


class _Printer(io.TextIOBase):
    """A text stream that sends each line to the run's log."""

    encoding = "utf-8"

    def __init__(self, write_line: Callable[[str], None]) -> None:
        self._write_line = write_line
        self.unfinished: list[str] = []

    def writable(self) -> bool:
        return True

    def write(self, text: str) -> int:
        *ends, rest = text.split("\n")
        for end in ends:
            self.unfinished.append(end)
            self.end_line()
        if rest:
            self.unfinished.append(rest)
        return len(text)

    def end_line(self) -> None:
        self._write_line("".join(self.unfinished))
        self.unfinished.clear()


_PRINTERS = _Printer(log.info), _Printer(log.warning)


def install() -> None:
    sys.stdin = io.StringIO()
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__ = _PRINTERS  # type: ignore[assignment, misc]


def flush() -> None:
    for printer in _PRINTERS:
        if printer.unfinished:
            printer.end_line()
