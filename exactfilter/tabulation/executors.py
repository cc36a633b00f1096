"""Where the points of a table run."""

import concurrent.futures
import contextlib
import itertools
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import NamedTuple, TypeVar

from exactfilter.errors import ExactFilterError, shown

T = TypeVar("T")

_CONNECT_SECONDS = 10
_REPLACEMENT_SECONDS = 30  # for a cluster that has lost its last worker to start another
_POLL_SECONDS = 0.5
_IN_FLIGHT = 1000
_LOST = "a worker died, perhaps out of memory, or was cut off ({}); rows in a checkpoint are kept"


class Workers(NamedTuple):
    """An executor, and a `check` that raises if waiting for it is in vain. One that is not our `own` outlives us."""

    executor: concurrent.futures.Executor
    check: Callable[[], None] = lambda: None
    own: bool = False

    def results(self, calls: Iterable[tuple[str, Callable[[], T]]]) -> Generator[tuple[str, T], None, None]:
        """Each named call's result, as it finishes. The calls raise nothing, so any failure is the executor's."""
        waiting = iter(calls)
        running: dict[concurrent.futures.Future[T], str] = {}
        finished: queue.SimpleQueue[concurrent.futures.Future[T]] = queue.SimpleQueue()
        try:
            while True:
                for name, call in itertools.islice(waiting, _IN_FLIGHT - len(running)):
                    future = self.executor.submit(call)
                    running[future] = name
                    future.add_done_callback(finished.put)
                if not running:
                    return
                try:
                    future = finished.get(timeout=_POLL_SECONDS)
                except queue.Empty:
                    self.check()
                else:
                    yield running.pop(future), future.result()
        except Exception as error:
            raise ExactFilterError(_LOST.format(f"{type(error).__name__}: {str(error)[:200]}")) from error
        finally:
            if not self.own:  # loky's shutdown would trip over cancelled futures
                for future in running:
                    future.cancel()


def workers_for(
    executor: concurrent.futures.Executor | None, scheduler: str | None, processes: int | None, points: int
) -> contextlib.AbstractContextManager[Workers]:
    """The given executor, a Dask cluster, or a pool of local processes."""
    if executor is not None and not hasattr(executor, "submit"):
        raise ExactFilterError(f"the executor must be a concurrent.futures.Executor, not {shown(executor)}")
    if processes is not None and (not isinstance(processes, int) or processes < 1):
        raise ExactFilterError(f"workers must be a positive whole number, not {shown(processes)}")
    if executor is not None:
        return contextlib.nullcontext(Workers(executor))
    return _local(processes, points) if scheduler is None else _cluster(scheduler)


@contextlib.contextmanager
def _local(processes: int | None, points: int) -> Iterator[Workers]:
    import loky  # unlike the standard pool, it needs no `if __name__ == "__main__"` and works in notebooks

    count = min(points, processes or loky.cpu_count())
    with contextlib.ExitStack() as cleanup:
        if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # the default skips the cleanup
            cleanup.callback(signal.signal, signal.SIGTERM, signal.SIG_DFL)
        pool = loky.ProcessPoolExecutor(count, initializer=_serve, initargs=(os.getpid(),))
        cleanup.callback(pool.shutdown, kill_workers=True)
        yield Workers(pool, own=True)


def _serve(parent: int) -> None:
    """A worker leaves Ctrl-C to its parent, and ends if the parent is killed outright."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_POLL_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # elsewhere an orphan keeps its parent's id
        threading.Thread(target=watch, daemon=True).start()


@contextlib.contextmanager
def _cluster(address: str) -> Iterator[Workers]:
    try:
        from distributed import Client
    except ImportError:
        raise ExactFilterError("a scheduler needs Dask; install the extra `dask`") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ExactFilterError(f"cannot reach a Dask scheduler at {shown(address)}: {error}") from error
    last_seen: float | None = None  # a cluster's first worker may wait in a queue for as long as it likes

    def check() -> None:
        nonlocal last_seen
        if client.nthreads():
            last_seen = time.monotonic()
        elif last_seen is not None and time.monotonic() > last_seen + _REPLACEMENT_SECONDS:
            raise TimeoutError("the cluster has no workers left")

    with client:
        check()
        yield Workers(client.get_executor(pure=False), check)
