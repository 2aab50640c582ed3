"""The far end of a socket. It reads HTTP/1.1 requests, has the host send them, and writes the responses."""

import re
from collections import deque
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from tenon import _wit
from tenon._errors import Error
from tenon._tasks import Pending, _note_awaited

# `tls.py` sends this in place of a handshake. The host makes the real one.
START_TLS = b"\x16TLS"
ONLY_HTTP = "a body's sockets carry only HTTP requests; use the service's HTTP API"

_REQUEST_LINE = re.compile(rb"(\S+) (\S+) HTTP/1\.([01])")
_DEFAULT_PORTS = {"http": 80, "https": 443}
_FRAMING = {"connection", "content-length", "keep-alive", "transfer-encoding"}
_REASONS = {status.value: status.phrase for status in HTTPStatus}


class RequestFailed(Error, ConnectionError):
    """Clients expect an `OSError`, and the call's failure needs the kind that the host gave."""


@dataclass
class _Request:
    method: str
    target: str
    headers: list[tuple[str, str]]
    is_last: bool
    # The length of the body, or `None` if it comes in chunks.
    length: int | None
    chunks: list[bytes] = field(default_factory=list)


class Connection:
    def __init__(self) -> None:
        self.address: tuple[str, int] | None = None
        self._scheme = "http"
        self._written = bytearray()
        self._request: _Request | None = None
        self._sent: deque[tuple[_Request, Pending[Any]]] = deque()
        self._unread: deque[memoryview] = deque()
        self._has_ended = False

    def awaited(self) -> Pending[Any] | None:
        return self._sent[0][1] if self._sent else None

    def is_readable(self) -> bool:
        return bool(self._unread) or self._has_ended or (bool(self._sent) and self._sent[0][1]._is_done())

    def read(self, size: int) -> bytes:
        """The connection must be readable."""
        if not self._unread and not self._has_ended:
            self._receive()
        if not self._unread:
            return b""
        part = self._unread.popleft()
        if len(part) > size:
            self._unread.appendleft(part[size:])
        return bytes(part[:size])

    def write(self, data: memoryview) -> None:
        self._written += data
        if self._request is None and self._written.startswith(START_TLS):
            self._scheme = "https"
            del self._written[: len(START_TLS)]
        while (request := self._request or self._read_head()) and self._read_body(request):
            self._request = None
            self._send(request)

    def _read_head(self) -> _Request | None:
        first_line, has_line, _ = self._written.partition(b"\r\n")
        start = _REQUEST_LINE.fullmatch(first_line)
        if has_line and not start:
            raise RequestFailed(ONLY_HTTP)
        if not start or (end := self._written.find(b"\r\n\r\n")) < 0:
            return None
        method, target = start[1].decode("latin-1"), _text(start[2])
        if not target.startswith("/"):
            raise RequestFailed("a body cannot choose a proxy; remove it, and Tenon uses its own")
        lines = re.split(rb"\r\n(?![ \t])", bytes(self._written[:end]))[1:]
        del self._written[: end + 4]
        fields = (_text(line.replace(b"\r\n", b"")).partition(":") for line in lines)
        headers = [(name, value.strip(" \t")) for name, _, value in fields]
        named = {name.lower(): value.lower() for name, value in headers}
        length = (
            None if "chunked" in named.get("transfer-encoding", "") else int(named.get("content-length", 0))
        )
        if named.get("expect") == "100-continue":
            self._unread.append(memoryview(b"HTTP/1.1 100 Continue\r\n\r\n"))
        is_last = start[3] == b"0" or named.get("connection") == "close"
        self._request = _Request(method, target, headers, is_last, length)
        return self._request

    def _read_body(self, request: _Request) -> bool:
        """Moves what has come of the body into the request, and returns whether it is whole."""
        written = self._written
        if request.length is not None:
            if is_whole := len(written) >= request.length:
                request.chunks.append(bytes(written[: request.length]))
                del written[: request.length]
            return is_whole
        while (line_end := written.find(b"\r\n")) >= 0:
            size = int(written[:line_end].partition(b";")[0], 16)
            # The last chunk is empty, and is followed by trailers and a blank line.
            end = line_end + size + 4 if size else written.find(b"\r\n\r\n", line_end) + 4
            if not line_end + 4 <= end <= len(written):
                break
            request.chunks.append(bytes(written[line_end + 2 : line_end + 2 + size]))
            del written[:end]
            if not size:
                return True
        return False

    def _send(self, request: _Request) -> None:
        assert self.address is not None
        host, port = self.address
        authority = f"[{host}]" if ":" in host else host
        if port != _DEFAULT_PORTS[self._scheme]:
            authority += f":{port}"
        url, body = f"{self._scheme}://{authority}{request.target}", b"".join(request.chunks)
        request.chunks.clear()
        # The client follows redirects itself, so that it sees their cookies.
        task = _wit.http.start_without_redirects(
            _wit.http.Request(request.method, url, request.headers, body)
        )
        pending = Pending(task, lambda task: _wit.fallible(_wit.http.finish, task))
        # A client may abandon a request, whose failure then does not fail the call.
        _note_awaited((pending,))
        self._sent.append((request, pending))

    def _receive(self) -> None:
        request, pending = self._sent.popleft()
        self._has_ended = True
        try:
            response = pending.wait()
        except Error as error:
            raise RequestFailed(error.message, error.kind) from None
        self._has_ended = request.is_last
        headers = [(name, value) for name, value in response.headers if name not in _FRAMING]
        if request.method == "HEAD" or response.status in (204, 304):
            headers += [(name, value) for name, value in response.headers if name == "content-length"]
        else:
            headers.append(("content-length", len(response.body)))
        if request.is_last:
            headers.append(("connection", "close"))
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers)
        head = f"HTTP/1.1 {response.status} {_REASONS.get(response.status, '')}\r\n{lines}\r\n"
        self._unread.extend(memoryview(part) for part in (head.encode(), response.body) if part)


def _text(data: bytes | bytearray) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")
