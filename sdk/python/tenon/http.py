"""HTTP requests, to the destinations that the operator has granted.

The host follows redirects and adds credentials as a request leaves, so a plugin holds none.

    # Both requests are under way before the first wait.
    rates, prices = tenon.gather(http.start(rates_url), http.start(prices_url))
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypedDict, Unpack
from urllib.parse import urlencode

from . import _json, _wit
from ._errors import Error
from ._tasks import Pending

__all__ = ["Headers", "Options", "Response", "fetch", "get", "post", "start"]

_EXCERPT_CHARACTERS = 200
_CHARSET = re.compile(r"""charset=["']?([\w.:-]+)""", re.IGNORECASE)


class Options(TypedDict, total=False):
    """The keywords of a request."""

    method: str
    """By default POST if there is a body, and otherwise GET."""
    params: Mapping[str, object]
    """Added to the URL's query. A list repeats its name, and `None` is left out."""
    headers: Mapping[str, str]
    json: object
    """A body of JSON."""
    data: str | bytes | Mapping[str, object]
    """A body of text or bytes, or a form."""


class Headers(Mapping[str, str]):
    """A response's headers, by name in any case. The values of a repeated name are joined by commas."""

    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        self._values: dict[str, list[str]] = {}
        for name, value in pairs:
            self._values.setdefault(name.lower(), []).append(value)

    def get_all(self, name: str) -> list[str]:
        """Each value of a repeated header, such as `set-cookie`."""
        return list(self._values.get(name.lower(), ()))

    def __getitem__(self, name: str) -> str:
        return ", ".join(self._values[name.lower()])

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(dict(self))


@dataclass
class Response:
    """A whole response. `url` is the address that answered, after redirects."""

    status: int
    url: str
    headers: Headers
    content: bytes

    @property
    def status_code(self) -> int:
        """`status`, by the name that `requests` gives it."""
        return self.status

    @property
    def ok(self) -> bool:
        """Whether the status is below 400."""
        return self.status < 400

    @property
    def text(self) -> str:
        """The body in its `charset`, or else as UTF-8, with U+FFFD in place of malformed bytes."""
        named = _CHARSET.search(self.headers.get("content-type", ""))
        decoded: str | None = None
        if named and named[1].lower() != "utf-8":
            decoded = _wit.web.decode_text(self.content, named[1], False)
        return (decoded or self.content.decode(errors="replace")).removeprefix("\ufeff")

    def json(self) -> Any:
        """The body as JSON."""
        return _json.loads(self.text)

    def raise_for_status(self) -> Self:
        """Turns a status of 400 or above into an `Error` that quotes the start of the body."""
        if not self.ok:
            raise Error(f"{self.url} answered {self.status}: {self.text[:_EXCERPT_CHARACTERS]}")
        return self


def fetch(url: str, *, timeout: float | None = None, **options: Unpack[Options]) -> Response:
    """Sends a request and waits. Any status is a response; an `Error` means that there was none."""
    return start(url, **options).wait(timeout)


def get(url: str, *, timeout: float | None = None, **options: Unpack[Options]) -> Response:
    """`fetch` with the method GET."""
    options["method"] = "GET"
    return fetch(url, timeout=timeout, **options)


def post(url: str, *, timeout: float | None = None, **options: Unpack[Options]) -> Response:
    """`fetch` with the method POST."""
    options["method"] = "POST"
    return fetch(url, timeout=timeout, **options)


def start(url: str, **options: Unpack[Options]) -> Pending[Response]:
    """Sends a request without waiting, so that several can overlap."""
    parts = _request(url, options)
    return Pending(_wit.http.start(_wit.http.Request(*parts)), _finish)


def _request(url: str, options: Options) -> tuple[str, str, list[tuple[str, str]], bytes]:
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"a request has no `{min(unknown)}`; it takes method, params, headers, json and data")
    content_type, body = _body(options)
    headers = [
        (_json.text(name), _json.text(value)) for name, value in (options.get("headers") or {}).items()
    ]
    if content_type and all(name.lower() != "content-type" for name, _ in headers):
        headers.append(("content-type", content_type))
    address, mark, fragment = _json.text(url).partition("#")
    if query := _form(options.get("params") or {}):
        address += ("&" if "?" in address else "?") + query
    method = _json.text(options.get("method") or ("GET" if body is None else "POST")).upper()
    return method, address + mark + fragment, headers, body or b""


def _body(options: Options) -> tuple[str | None, bytes | None]:
    value, data = options.get("json"), options.get("data")
    if value is not None and data is not None:
        raise TypeError("a request has one body; give `json` or `data`")
    if value is not None:
        return "application/json", _json.encode(value).encode()
    if isinstance(data, Mapping):
        return "application/x-www-form-urlencoded", _form(data).encode()
    if isinstance(data, str):
        return "text/plain;charset=UTF-8", _json.text(data).encode()
    return None, None if data is None else bytes(memoryview(data))


def _form(fields: Mapping[str, object]) -> str:
    return urlencode({name: value for name, value in fields.items() if value is not None}, doseq=True)


def _finish(task: int) -> Response:
    response = _wit.fallible(_wit.http.finish, task)
    return Response(response.status, response.url, Headers(response.headers), response.body)
