"""Where the points of a table run."""

import concurrent.futures
import contextlib
import signal
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from exactfilter.errors import ExactFilterError, shown

_CONNECT_SECONDS = 10

Submit = Callable[..., concurrent.futures.Future[Any]]


@contextlib.contextmanager
def submitter(given: Any, scheduler: str | None, workers: int | None, points: int) -> Iterator[Submit]:
    """The `submit` of the given executor, of a Dask cluster, or of a pool of local processes."""
    if given is not None and not hasattr(given, "submit"):
        raise ExactFilterError(f"the executor must be a concurrent.futures.Executor, not {shown(given)}")
    if given is not None:
        yield from _borrowed(given)
    elif scheduler is not None:
        with _client(scheduler) as client:
            yield from _borrowed(client.get_executor(pure=False))
    elif workers is not None and (not isinstance(workers, int) or workers < 1):
        raise ExactFilterError(f"workers must be a positive whole number, not {shown(workers)}")
    else:
        import loky  # unlike the standard pool, it needs no `if __name__ == "__main__"` and works in notebooks

        pool = loky.ProcessPoolExecutor(min(points, workers or loky.cpu_count()), initializer=_ignore_interrupts)
        try:
            yield pool.submit
        finally:
            pool.shutdown(kill_workers=True)  # this would trip over cancelled futures, so none is cancelled


def _borrowed(executor: concurrent.futures.Executor) -> Iterator[Submit]:
    """The executor goes on running afterwards, so whatever we leave unfinished is cancelled."""
    futures = weakref.WeakSet[concurrent.futures.Future[Any]]()

    def submit(*call: Any) -> concurrent.futures.Future[Any]:
        futures.add(future := executor.submit(*call))
        return future

    try:
        yield submit
    finally:
        for future in list(futures):
            future.cancel()


def _ignore_interrupts() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ExactFilterError("a scheduler needs Dask; install the extra `dask`") from None
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ExactFilterError(f"cannot reach a Dask scheduler at {shown(address)}: {error}") from error
