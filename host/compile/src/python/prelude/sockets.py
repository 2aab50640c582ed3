"""Sockets and `select`, over the host's HTTP requests, so that every HTTP client works as it is."""

import _socket
import errno
import os
import select
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from typing import Any, NoReturn, Protocol

from tenon._tasks import Pending, first

from .connection import ONLY_HTTP, Connection, RequestFailed

_SERVICES = {"http": 80, "https": 443}


class Source(Protocol):
    """Something that `select` can wait for."""

    def is_readable(self) -> bool: ...

    def awaited(self) -> Pending[Any] | None: ...


_sources: dict[int, Any] = {}
# These stay clear of the descriptors of files.
_descriptors = count(1 << 20)


def register(source: Source) -> int:
    _sources[descriptor := next(_descriptors)] = source
    return descriptor


def unregister(descriptor: int) -> None:
    _sources.pop(descriptor, None)


def wait(sources: Iterable[Source], timeout: float | None) -> None:
    """Returns when one of the sources has become readable, or after `timeout` seconds."""
    if awaited := [pending for source in sources if (pending := source.awaited())]:
        with suppress(TimeoutError):
            first(*awaited, timeout=timeout)
    elif timeout is None:
        raise RuntimeError("this wait would never end, because no request or timer is under way")
    else:
        time.sleep(timeout)


class Socket:
    """Takes the place of `_socket.socket`. Connecting sends nothing, so a failure shows at the first read."""

    __slots__ = ("_descriptor", "_family", "_timeout")

    def __init__(self, family: int = -1, type: int = -1, proto: int = -1, fileno: int | None = None) -> None:
        self._family = _socket.AF_INET if family == -1 else family
        self._timeout = _socket.getdefaulttimeout()
        self._descriptor = -1
        if type not in (-1, _socket.SOCK_STREAM):
            raise RequestFailed(ONLY_HTTP)
        self._descriptor = register(Connection()) if fileno is None else fileno

    family = property(lambda self: self._family)
    type = property(lambda _: _socket.SOCK_STREAM)
    proto = property(lambda _: _socket.IPPROTO_TCP)
    timeout = property(lambda self: self._timeout)

    def fileno(self) -> int:
        return self._descriptor

    def detach(self) -> int:
        descriptor, self._descriptor = self._descriptor, -1
        return descriptor

    def close(self) -> None:
        unregister(Socket.detach(self))

    def gettimeout(self) -> float | None:
        return self._timeout

    def settimeout(self, seconds: float | None) -> None:
        self._timeout = seconds

    def getblocking(self) -> bool:
        return self._timeout != 0

    def setblocking(self, is_blocking: bool) -> None:
        self._timeout = None if is_blocking else 0.0

    def getsockopt(self, *_: object) -> int:
        return 0

    def setsockopt(self, *_: object) -> None:
        """The host has the real socket, and its options."""

    shutdown = setsockopt

    def bind(self, *_: object) -> NoReturn:
        raise RequestFailed("a body cannot listen, or choose its own address")

    listen = _accept = bind

    def connect(self, address: tuple[Any, ...]) -> None:
        self._connection().address = _host_name(address[0]), address[1]

    def getsockname(self) -> tuple[str, int]:
        return "0.0.0.0", 0

    def getpeername(self) -> tuple[str, int]:
        if (address := self._connection().address) is None:
            raise OSError(errno.ENOTCONN, os.strerror(errno.ENOTCONN))
        return address

    def send(self, data: Any, flags: int = 0) -> int:
        self.getpeername()
        self._connection().write(view := memoryview(data).cast("B"))
        return len(view)

    def sendall(self, data: Any, flags: int = 0) -> None:
        self.send(data)

    def recv(self, size: int, flags: int = 0) -> bytes:
        connection = self._connection()
        if not connection.is_readable():
            if self._timeout == 0:
                raise BlockingIOError(errno.EAGAIN, os.strerror(errno.EAGAIN))
            if not connection.awaited():
                raise RequestFailed(ONLY_HTTP)
            wait([connection], self._timeout)
            if not connection.is_readable():
                raise TimeoutError("timed out")
        return connection.read(size)

    def recv_into(self, buffer: Any, nbytes: int = 0, flags: int = 0) -> int:
        target = memoryview(buffer).cast("B")
        data = self.recv(nbytes or len(target))
        target[: len(data)] = data
        return len(data)

    def _connection(self) -> Connection:
        if self._descriptor not in _sources:
            raise OSError(errno.EBADF, os.strerror(errno.EBADF))
        connection: Connection = _sources[self._descriptor]
        return connection


def _host_name(host: str | bytes | None) -> str:
    name = host.decode() if isinstance(host, bytes) else host or "localhost"
    # Such a character would end the host's part of the URL.
    if any(character in name for character in "/\\?#@"):
        raise _socket.gaierror(_socket.EAI_NONAME, f"{name!r} is not the name of a host")
    return name if name.isascii() else name.encode("idna").decode()


def _getaddrinfo(host: str | bytes | None, port: Any, *_: object, **__: object) -> list[tuple[Any, ...]]:
    """A name stands for its own address, since the host resolves it after checking the grant."""
    name = _host_name(host)
    family = _socket.AF_INET6 if ":" in name else _socket.AF_INET
    return [
        (family, _socket.SOCK_STREAM, _socket.IPPROTO_TCP, "", (name, int(_SERVICES.get(port) or port or 0)))
    ]


def _cannot_resolve(name: object, *_: object) -> NoReturn:
    raise _socket.gaierror(_socket.EAI_FAIL, f"a body cannot look up {name!r}; connect to it by its name")


def _select(
    reading: Iterable[Any], writing: Iterable[Any], _failing: Iterable[Any], timeout: float | None = None
) -> tuple[list[Any], list[Any], list[Any]]:
    """A socket is always writable."""
    descriptors = ((each, each if isinstance(each, int) else each.fileno()) for each in reading)
    watched = [(each, _sources[descriptor]) for each, descriptor in descriptors if descriptor in _sources]
    writable = list(writing)
    if timeout != 0 and not writable and not any(source.is_readable() for _, source in watched):
        wait((source for _, source in watched), timeout)
    return [each for each, source in watched if source.is_readable()], writable, []


def install() -> None:
    vars(_socket).update(
        socket=Socket, SocketType=Socket, getaddrinfo=_getaddrinfo, gethostname=lambda: "localhost"
    )
    for name in ("gethostbyaddr", "gethostbyname", "gethostbyname_ex", "getnameinfo"):
        setattr(_socket, name, _cannot_resolve)
    # Clients fall back on `select` where there is no `poll`.
    vars(select).update(select=staticmethod(_select))
    del select.poll
