"""Messages for the run's trace. They count towards the call's output limit."""

from . import _json, _wit

__all__ = ["debug", "error", "info", "warn", "warning"]


def debug(*values: object) -> None:
    """Logs a detail that helps when tracing a fault."""
    _write(_wit.log.Level.DEBUG, values)


def info(*values: object) -> None:
    """Logs ordinary progress, as `print` does."""
    _write(_wit.log.Level.INFO, values)


def warning(*values: object) -> None:
    """Logs something that may need attention."""
    _write(_wit.log.Level.WARN, values)


warn = warning


def error(*values: object) -> None:
    """Logs a failure. The call goes on."""
    _write(_wit.log.Level.ERROR, values)


def _write(level: object, values: tuple[object, ...]) -> None:
    _wit.log.write(level, " ".join(map(_json.text, values)))
