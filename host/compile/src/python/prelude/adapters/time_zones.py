"""`zoneinfo`, on the host's database of time zones."""

import io
import json
import zoneinfo

from tenon import _wit


def _load(key: str) -> io.BytesIO:
    if not key.isascii() or (zone := _wit.intl.time_zone(key)) is None:
        raise zoneinfo.ZoneInfoNotFoundError(f"No time zone found with key {key}")
    return io.BytesIO(zone)


def _available() -> set[str]:
    return set(json.loads(_wit.fallible(_wit.intl.query, "time-zone-names", "[]")))


vars(zoneinfo)["_common"].load_tzdata = _load
zoneinfo.available_timezones = _available
