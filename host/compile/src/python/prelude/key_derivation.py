"""The functions of `hashlib` that CPython takes from OpenSSL. Here the host computes them."""

import hashlib
import json

from tenon import _wit


def pbkdf2_hmac(
    hash_name: str, password: bytes, salt: bytes, iterations: int, dklen: int | None = None
) -> bytes:
    hash = hashlib.new(hash_name)
    length = hash.digest_size if dklen is None else dklen
    return _derive(
        "pbkdf2", password, salt, hash=hash.name.replace("_", "-"), iterations=iterations, length=length
    )


def scrypt(
    password: bytes, *, salt: bytes, n: int, r: int, p: int, maxmem: int = 0, dklen: int = 64
) -> bytes:
    return _derive("scrypt", password, salt, n=n, r=r, p=p, length=dklen)


def _derive(operation: str, password: bytes, salt: bytes, **options: object) -> bytes:
    inputs = [bytes(memoryview(password)), bytes(memoryview(salt))]
    try:
        return bytes(_wit.crypto.run(json.dumps({operation: options}), inputs)[0])
    except _wit.results.Err as failure:
        raise ValueError(failure.value) from None


def install() -> None:
    vars(hashlib).update(pbkdf2_hmac=pbkdf2_hmac, scrypt=scrypt)
