"""The standard library of a body. There are no files after the build, so all of it is imported now."""

import encodings.aliases
import io
import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import NoReturn

from tenon import log

MODULES = """
    __future__ _colorize abc argparse array ast base64 binascii bisect calendar cmath codecs collections
    collections.abc colorsys configparser contextlib contextvars copy csv dataclasses datetime decimal
    difflib email email.contentmanager email.generator email.header email.message email.mime.multipart
    email.mime.text email.parser email.policy email.utils enum fnmatch fractions functools graphlib gzip
    hashlib heapq hmac html html.entities html.parser http http.cookies inspect io ipaddress itertools json
    keyword linecache locale logging math mimetypes numbers operator os pathlib pickle pprint quopri random
    re reprlib secrets shlex statistics string struct textwrap time tokenize tomllib traceback types typing
    unicodedata urllib.parse uuid warnings weakref xml.dom.expatbuilder xml.dom.minidom
    xml.etree.ElementTree zipfile zlib
"""
_UNSUPPORTED_CODECS = {"bz2_codec", "mbcs"}
_NETWORK = {"aiohttp", "asyncio", "http.client", "httpx", "requests", "socket", "urllib.request", "urllib3"}


class _Refusal:
    """The last finder on the import path, which explains why a module is missing."""

    def find_spec(self, name: str, *_: object) -> NoReturn:
        if name in _NETWORK:
            remedy = "use `fetch`, and `http.start` to overlap requests"
        elif name.partition(".")[0] in sys.stdlib_module_names:
            remedy = "bodies have the parts of the standard library that need no files, threads or sockets"
        else:
            remedy = "for other packages, make a plugin with `tenon plugin new --lang python`"
        raise ModuleNotFoundError(f"a body cannot import `{name}`; {remedy}", name=name)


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


def load() -> None:
    for name in MODULES.split():
        import_module(name)
    for name in ("md5", "sha1", "sha256", "sha512", "sha3_256", "blake2b"):
        sys.modules["hashlib"].new(name)
    sys.modules["mimetypes"].init([])
    for codec in {*encodings.aliases.aliases.values()} - _UNSUPPORTED_CODECS:
        import_module(f"encodings.{codec}")


def close() -> None:
    """Cuts the interpreter off from the files and streams of its build."""
    machinery = import_module("importlib.machinery")
    sys.meta_path[:] = [machinery.BuiltinImporter, _Refusal()]
    os.environ.clear()
    sys.stdin = io.StringIO()
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__ = _PRINTERS  # type: ignore[assignment, misc]


def flush() -> None:
    for printer in _PRINTERS:
        if printer.unfinished:
            printer.end_line()
