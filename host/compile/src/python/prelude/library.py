"""The standard library of a body. Common modules are imported now, and the others are kept as bytecode."""

import encodings.aliases
import os
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from . import file_objects, filesystem, importer, key_derivation, printing, sockets, threads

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
# These need a terminal, a window or native code that the engine lacks, or else only repeat a native module.
_LEFT_OUT = """
    __hello__ __phello__ _aix_support _android_support _apple_support _ios_support _osx_support _pydatetime
    _pydecimal _pyrepl antigravity config-3.14-wasm32-wasi ctypes curses ensurepip idlelib pydoc_data
    site-packages tkinter turtle turtledemo venv
"""
# The engine has neither OpenSSL nor libffi, so its own files take the place of these modules.
_REPLACED = {"ctypes": "c_types.py", "ssl": "tls.py"}
_HERE = Path(__file__).parent
# These parts of the engine are imported only by the bodies that need them.
_OWN_FOLDERS = ("adapters", "code_mode")


def load() -> None:
    # componentize-py looks for the bindings of every interface once the files are out of reach.
    for file in sorted(Path(import_module("wit_world.imports").__path__[0]).glob("[!_]*.py")):
        import_module(f"wit_world.imports.{file.stem}")
    for name in MODULES.split():
        import_module(name)
    for name in ("md5", "sha1", "sha256", "sha512", "sha3_256", "blake2b"):
        sys.modules["hashlib"].new(name)
    sys.modules["mimetypes"].init([])
    for codec in {*encodings.aliases.aliases.values()} - _UNSUPPORTED_CODECS:
        import_module(f"encodings.{codec}")


def close() -> None:
    """Cuts the interpreter off from the files and streams of its build."""
    waiting = []
    for name, file in _module_files():
        if name not in sys.modules:
            waiting.append(name)
        elif name.startswith("encodings"):
            continue
        elif (spec := sys.modules[name].__spec__) and spec.has_location:
            # Some packages run a private copy of a module that is imported already.
            spec.loader = sys.modules[name].__loader__ = importer.Loader(name, str(file))
        source = _HERE / _REPLACED[name] if name in _REPLACED else file
        importer.add_compiled(str(file), source.read_bytes())
    # The host reads this list, and makes a snapshot for a body that imports one of these modules.
    (_HERE / "modules").write_text("\n".join(waiting))
    os.environ.clear()
    for part in (filesystem, file_objects, importer, key_derivation, printing, sockets, threads):
        part.install()


def _module_files() -> Iterator[tuple[str, Path]]:
    library, left_out = Path(importer.STANDARD_LIBRARY), _LEFT_OUT.split()
    for root, folder in ((library, library), *((_HERE.parent, _HERE / own) for own in _OWN_FOLDERS)):
        for file in sorted(folder.rglob("*.py")):
            parts = file.relative_to(root).with_suffix("").parts
            name = ".".join(parts).removesuffix(".__init__")
            if name in _REPLACED or (parts[0] not in left_out and parts[-1] != "__main__"):
                yield name, file
