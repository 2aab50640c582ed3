"""`sqlite3`, with its databases in memory."""

import os
import sqlite3
from typing import Any

_NO_FILES = (
    "a body's databases are in memory; connect to ':memory:', and load a file's bytes with `deserialize`"
)

_plain_connect = sqlite3.connect


class Connection(sqlite3.Connection):
    def __init__(self, database: Any, *arguments: Any, **keywords: Any) -> None:
        name = os.fsdecode(database)
        is_uri_in_memory = keywords.get("uri") and (name.startswith("file::memory:") or "mode=memory" in name)
        if name not in ("", ":memory:") and not is_uri_in_memory:
            raise sqlite3.OperationalError(_NO_FILES)
        super().__init__(name or ":memory:", *arguments, **keywords)
        # A large sort would otherwise spill into a file.
        self.execute("PRAGMA temp_store = MEMORY")
        # Without /dev/urandom, SQLite would seed its generator with the time in seconds.
        self.create_function("random", 0, lambda: int.from_bytes(os.urandom(8), signed=True))
        self.create_function("randomblob", 1, lambda length: os.urandom(max(int(length or 1), 1)))


def connect(*arguments: Any, factory: Any = Connection, **keywords: Any) -> Any:
    return _plain_connect(*arguments, factory=factory, **keywords)


Connection.__module__ = "sqlite3"
for _module in (sqlite3, sqlite3.dbapi2):
    vars(_module).update(Connection=Connection, connect=connect)
