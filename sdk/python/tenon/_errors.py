"""Failures with a kind, as the host gives and takes them."""


class Error(Exception):
    """A failure with a `kind`, such as `denied` or `network`. Uncaught, it fails the call with that kind."""

    def __init__(self, message: str, kind: str = "guest_error") -> None:
        super().__init__(message)
        self.message = message
        self.kind = kind


class InvalidInput(Error):
    """Blames the caller's input. Say what is wrong with it, so that a person or a model can retry."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "invalid_input")


def kind_of(raised: BaseException) -> str:
    """The outermost kind in a chain of `raise ... from`."""
    seen: set[int] = set()
    cause: BaseException | None = raised
    while cause is not None and id(cause) not in seen:
        if isinstance(cause, Error):
            return cause.kind
        seen.add(id(cause))
        cause = cause.__cause__
    return "memory" if isinstance(raised, MemoryError) else "guest_error"


def message_of(raised: BaseException) -> str:
    try:
        text = str(raised)
    except Exception:
        text = ""
    if isinstance(raised, Error) and text:
        return text
    return f"{type(raised).__name__}: {text}" if text else type(raised).__name__
