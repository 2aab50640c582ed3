"""Takes the place of `ctypes`, which many packages import only for Windows or for the size of a C type."""

import struct
from typing import Any, NoReturn

_FORMATS = {
    "bool": "?", "byte": "b", "char": "c", "double": "d", "float": "f", "int": "i", "long": "l",
    "longlong": "q", "short": "h", "size_t": "N", "ssize_t": "n", "ubyte": "B", "uint": "I", "ulong": "L",
    "ulonglong": "Q", "ushort": "H", "void_p": "P",
}  # fmt: skip
_NO_NATIVE_CODE = "a body cannot use native code or memory; use code that is pure Python"


class _Type:
    def __init__(self, *_: object) -> None:
        raise NotImplementedError(_NO_NATIVE_CODE)


for _name, _format in _FORMATS.items():
    globals()[f"c_{_name}"] = type(f"c_{_name}", (_Type,), {"_type_": _format})


def sizeof(c_type: Any) -> int:
    return struct.calcsize(c_type._type_)


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(f"there is no `ctypes.{name}`: {_NO_NATIVE_CODE}")
