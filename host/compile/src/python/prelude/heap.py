"""Readies the heap for the snapshot. A call pays for each page that it writes, so it should write few."""

import gc
import sys
from array import array
from types import CodeType

from . import glue

_MAX_PLUGS = 1 << 18
_PLUG_BYTES = 16
_PLUGS_IN_OPEN_SPACE = 1 << 13
_IMMORTAL = 1 << 30

_kept: list[object] = []


def settle() -> None:
    gc.collect()
    _make_immortal()
    # A collection would write to every object.
    gc.freeze()
    _plug_holes()


def _make_immortal() -> None:
    """Reference counting does not write to an immortal object."""
    found = gc.get_objects()
    while found:
        glue.make_immortal(array("I", map(id, found)).tobytes())
        found = [inner for each in found for inner in _inside(each) if sys.getrefcount(inner) < _IMMORTAL]


def _inside(outer: object) -> list[object]:
    inside = gc.get_referents(outer)
    if type(outer) is dict:
        inside += outer
    elif type(outer) is CodeType:
        inside += [outer.co_consts, outer.co_names, outer.co_name, outer.co_qualname]
    return inside


def _plug_holes() -> None:
    """Fills the heap's holes, which the allocator would use first and so scatter a call's objects."""
    plugs: list[object] = [None] * _MAX_PLUGS
    _kept.append(plugs)
    in_a_row = 0
    for index in range(_MAX_PLUGS):
        plugs[index] = object()
        in_a_row = in_a_row + 1 if id(plugs[index]) - id(plugs[index - 1]) == _PLUG_BYTES else 0
        if in_a_row == _PLUGS_IN_OPEN_SPACE:
            return
