"""Write tools and workflow nodes for Tenon as typed Python functions.

    import tenon

    plugin = tenon.Plugin("forecast", needs={"http": ["https://api.example.com"]})

    @plugin.tool(idempotent=True)
    def weather(city: str) -> str:
        '''Current weather for a city.'''
        return tenon.fetch("https://api.example.com/now", params={"city": city}).raise_for_status().text

Every call gets a fresh instance, so globals do not outlive it: keep data in `kv`. The package can
be imported anywhere, but what reaches the host works only inside Tenon.
"""

from . import context, files, fs, host, http, kv, log, state
from ._errors import Error, InvalidInput
from ._json import loads
from ._plugin import Plugin
from ._tasks import Pending, first, gather, sleep
from .files import File
from .http import fetch

__all__ = [
    "Error",
    "File",
    "InvalidInput",
    "Pending",
    "Plugin",
    "context",
    "fetch",
    "files",
    "first",
    "fs",
    "gather",
    "host",
    "http",
    "kv",
    "loads",
    "log",
    "sleep",
    "state",
]
