"""A `ThreadPoolExecutor` runs each function as it is submitted, because there are no threads."""

from collections.abc import Callable
from concurrent.futures import Future
from concurrent.futures.thread import ThreadPoolExecutor
from typing import Any


def _submit(pool: Any, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
    if pool._shutdown:
        raise RuntimeError("cannot schedule new futures after shutdown")
    if "worker" not in vars(pool):
        pool.worker = pool._create_worker_context()
        pool.worker.initialize()
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    try:
        future.set_result(function(*arguments, **keywords))
    except Exception as raised:
        future.set_exception(raised)
    return future


ThreadPoolExecutor.submit = _submit  # type: ignore[method-assign]
