"""Takes the place of `ssl`. It only marks a connection as secure: the host does TLS, and always verifies."""

import socket
from contextlib import suppress
from enum import Enum, IntEnum, IntFlag
from importlib import import_module
from typing import Any, NoReturn

# This file is loaded as `ssl`, outside its package.
_START_TLS: bytes = import_module("_tenon_engine.connection").START_TLS

# Clients check the certificate themselves unless they see a recent OpenSSL.
OPENSSL_VERSION = "OpenSSL 3.0.0 (emulated: Tenon's host does TLS)"
OPENSSL_VERSION_INFO = (3, 0, 0, 0, 0)
OPENSSL_VERSION_NUMBER = 0x30000000
HAS_ALPN = HAS_ECDH = HAS_NEVER_CHECK_COMMON_NAME = HAS_SNI = HAS_TLSv1_2 = HAS_TLSv1_3 = True
HAS_NPN = HAS_SSLv2 = HAS_SSLv3 = HAS_TLSv1 = HAS_TLSv1_1 = False


class _SSLMethod(IntEnum):
    PROTOCOL_TLS = 2
    PROTOCOL_SSLv23 = 2
    PROTOCOL_TLSv1 = 3
    PROTOCOL_TLSv1_1 = 4
    PROTOCOL_TLSv1_2 = 5
    PROTOCOL_TLS_CLIENT = 16
    PROTOCOL_TLS_SERVER = 17


class VerifyMode(IntEnum):
    CERT_NONE = 0
    CERT_OPTIONAL = 1
    CERT_REQUIRED = 2


class VerifyFlags(IntFlag):
    VERIFY_DEFAULT = 0
    VERIFY_X509_STRICT = 0x20
    VERIFY_X509_TRUSTED_FIRST = 0x8000
    VERIFY_X509_PARTIAL_CHAIN = 0x80000


class Options(IntFlag):
    OP_NO_SSLv2 = 0
    OP_LEGACY_SERVER_CONNECT = 0x4
    OP_ALL = 0x50
    OP_IGNORE_UNEXPECTED_EOF = 0x80
    OP_NO_TICKET = 0x4000
    OP_NO_COMPRESSION = 0x20000
    OP_NO_SSLv3 = 0x2000000
    OP_NO_TLSv1 = 0x4000000
    OP_NO_TLSv1_2 = 0x8000000
    OP_NO_TLSv1_1 = 0x10000000
    OP_NO_TLSv1_3 = 0x20000000
    OP_NO_RENEGOTIATION = 0x40000000


class SSLErrorNumber(IntEnum):
    SSL_ERROR_SSL = 1
    SSL_ERROR_WANT_READ = 2
    SSL_ERROR_WANT_WRITE = 3
    SSL_ERROR_SYSCALL = 5
    SSL_ERROR_ZERO_RETURN = 6
    SSL_ERROR_EOF = 8


for _constants in (_SSLMethod, VerifyMode, VerifyFlags, Options, SSLErrorNumber):
    globals().update(_constants.__members__)


class TLSVersion(IntEnum):
    MINIMUM_SUPPORTED = -2
    MAXIMUM_SUPPORTED = -1
    SSLv3 = 0x300
    TLSv1 = 0x301
    TLSv1_1 = 0x302
    TLSv1_2 = 0x303
    TLSv1_3 = 0x304


class Purpose(Enum):
    SERVER_AUTH = "serverAuth"
    CLIENT_AUTH = "clientAuth"


class SSLError(OSError): ...


class SSLEOFError(SSLError): ...


class SSLSyscallError(SSLError): ...


class SSLWantReadError(SSLError): ...


class SSLWantWriteError(SSLError): ...


class SSLZeroReturnError(SSLError): ...


class SSLCertVerificationError(SSLError, ValueError): ...


CertificateError = SSLCertVerificationError


class SSLSession: ...


class MemoryBIO:
    def __init__(self) -> None:
        self._data = bytearray()
        self._has_ended = False

    pending = property(lambda self: len(self._data))
    eof = property(lambda self: self._has_ended and not self._data)

    def read(self, size: int = -1) -> bytes:
        data = bytes(self._data if size < 0 else self._data[:size])
        del self._data[: len(data)]
        return data

    def write(self, data: Any) -> int:
        self._data += data
        return memoryview(data).nbytes

    def write_eof(self) -> None:
        self._has_ended = True


class _Session:
    """The host does not tell what it negotiated."""

    context: "SSLContext"
    server_hostname: str | None
    server_side = False

    def do_handshake(self) -> None:
        """The connection was marked when it was wrapped."""

    def getpeercert(self, binary_form: bool = False) -> None:
        return None

    def cipher(self, *_: object) -> None:
        return None

    compression = get_channel_binding = selected_alpn_protocol = shared_ciphers = version = cipher


class SSLObject(_Session):
    def __init__(self, incoming: MemoryBIO, outgoing: MemoryBIO) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        outgoing.write(_START_TLS)

    def read(self, size: int = 1024, buffer: Any = None) -> bytes | int:
        if not self._incoming.pending and not self._incoming.eof:
            raise SSLWantReadError(SSLErrorNumber.SSL_ERROR_WANT_READ, "nothing has arrived")
        data = self._incoming.read(size)
        if buffer is None:
            return data
        memoryview(buffer)[: len(data)] = data
        return len(data)

    def write(self, data: Any) -> int:
        return self._outgoing.write(data)

    def pending(self) -> int:
        return int(self._incoming.pending)

    def unwrap(self) -> None:
        """The host ends the real connection."""


class SSLSocket(_Session, socket.socket):
    _sslobj = None

    def connect(self, address: Any) -> None:
        super().connect(address)
        self.sendall(_START_TLS)

    def read(self, size: int = 1024) -> bytes:
        return self.recv(size)

    def write(self, data: Any) -> int:
        return self.send(data)

    def pending(self) -> int:
        return 0


class SSLContext:
    check_hostname = True
    hostname_checks_common_name = False
    keylog_filename = None
    maximum_version = TLSVersion.MAXIMUM_SUPPORTED
    minimum_version = TLSVersion.TLSv1_2
    options = Options.OP_ALL
    post_handshake_auth = False
    verify_flags = VerifyFlags.VERIFY_DEFAULT
    verify_mode = VerifyMode.CERT_REQUIRED

    def __init__(self, protocol: int = _SSLMethod.PROTOCOL_TLS_CLIENT) -> None:
        self.protocol = protocol

    def set_ciphers(self, *_: object, **__: object) -> None:
        """The host chooses the ciphers, the protocol and the authorities."""

    load_default_certs = load_verify_locations = set_alpn_protocols = set_default_verify_paths = set_ciphers

    def load_cert_chain(self, *_: object, **__: object) -> NoReturn:
        raise SSLError("a body cannot present a client certificate, because Tenon's host does TLS")

    def wrap_socket(
        self, sock: socket.socket, *_: object, server_hostname: Any = None, **__: object
    ) -> SSLSocket:
        timeout, secure = sock.gettimeout(), SSLSocket(sock.family, fileno=sock.detach())
        secure.context, secure.server_hostname = self, server_hostname
        secure.settimeout(timeout)
        # A socket that is not connected yet is marked when it connects.
        with suppress(OSError):
            secure.sendall(_START_TLS)
        return secure

    def wrap_bio(
        self,
        incoming: MemoryBIO,
        outgoing: MemoryBIO,
        server_side: bool = False,
        server_hostname: Any = None,
        session: None = None,
    ) -> SSLObject:
        secure = SSLObject(incoming, outgoing)
        secure.context, secure.server_hostname = self, server_hostname
        return secure


def create_default_context(*_: object, **__: object) -> SSLContext:
    return SSLContext()


_create_default_https_context = _create_stdlib_context = _create_unverified_context = create_default_context
