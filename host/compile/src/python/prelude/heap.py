"""Readies the heap for the snapshot. A call pays for each page that it writes, so it should write few."""

import gc
import sys
from array import array
from pathlib import Path
from types import CodeType

_MAX_PLUGS = 1 << 18
_PLUG_BYTES = 16
_PLUGS_IN_OPEN_SPACE = 1 << 13

_kept: list[object] = []


def settle() -> None:
    gc.collect()
    _list_objects(Path(__file__).with_name("objects"))
    gc.collect()
    # A collection would write to every object.
    gc.freeze()
    _plug_holes()


def _list_objects(file: Path) -> None:
    """Lists the objects that the host makes immortal, so that reference counting does not write to them."""
    found = gc.get_objects()
    addresses = set(map(id, found))
    for each in found:
        inside = gc.get_referents(each)
        if type(each) is dict:
            inside += each
        elif isinstance(each, CodeType):
            inside += [each.co_consts, each.co_names, each.co_name, each.co_qualname]
        for inner in inside:
            if id(inner) not in addresses:
                addresses.add(id(inner))
                found.append(inner)
    # No listed object may be freed before the snapshot, or another object could take its address.
    _kept.append(found)
    mortal = (id(each) for each in found if sys.getrefcount(each) < 1 << 30)
    file.write_bytes(array("I", mortal).tobytes())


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
