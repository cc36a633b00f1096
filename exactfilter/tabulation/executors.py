"""Where the points of a table and the series of a panel are computed."""

import concurrent.futures
import contextlib
import functools
import itertools
import os
import pickle
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import NamedTuple

lazy import distributed
lazy import loky  # unlike the standard pool, it needs no `if __name__ == "__main__"` and works in notebooks

from exactfilter.errors import ExactFilterError, shown
from exactfilter.models.panels import mapper
from exactfilter.resources import Limits, current_limits, limits, track
lazy from exactfilter.tabulation.pickling import pickled

_CONNECT_SECONDS = 10
_REPLACEMENT_SECONDS = 30  # for a cluster that has lost its last worker to start another
_POLL_SECONDS = 0.5
_IN_FLIGHT = 1000
_MOST_PROCESSES = 1024
_LOST = "a worker died, perhaps out of memory, or was cut off ({}); rows in a checkpoint are kept"


class Workers(NamedTuple):
    """An executor, and a `check` that raises if waiting for it is in vain. One that is not our `own` outlives us."""

    executor: concurrent.futures.Executor
    check: Callable[[], None] = lambda: None
    own: bool = False

    def results[K, T](
        self, keys: Sequence[K], call_for: Callable[[K], Callable[[], T]], task: str
    ) -> Generator[tuple[K, T]]:
        """The result of each key's call as it finishes, under our limits.

        The calls raise nothing, so any failure is the executor's.
        """
        if not keys:  # so that no task is announced
            return
        waiting = iter(keys)
        allowed = current_limits()
        running: dict[concurrent.futures.Future[T], K] = {}
        finished: queue.SimpleQueue[concurrent.futures.Future[T]] = queue.SimpleQueue()
        try:
            for _ in track(keys, task):
                try:
                    for key in itertools.islice(waiting, _IN_FLIGHT - len(running)):
                        future = self.executor.submit(functools.partial(_within, allowed, call_for(key)))
                        running[future] = key
                        future.add_done_callback(finished.put)
                    future = self._next(finished)
                    yield running.pop(future), future.result()
                except Exception as error:
                    raise ExactFilterError(_LOST.format(f"{type(error).__name__}: {str(error)[:200]}")) from error
        finally:
            if not self.own:  # loky's shutdown would trip over cancelled futures
                for future in running:
                    future.cancel()

    def _next[T](self, finished: queue.SimpleQueue[T]) -> T:
        while True:
            with contextlib.suppress(queue.Empty):
                return finished.get(timeout=_POLL_SECONDS)
            self.check()


def _within[T](allowed: Limits, call: Callable[[], T]) -> T:
    with limits(allowed.seconds, allowed.gigabytes):
        return call()


def workers_for(
    executor: concurrent.futures.Executor | None, scheduler: str | None, processes: int | None, points: int
) -> contextlib.AbstractContextManager[Workers]:
    """The given executor, a Dask cluster, or a pool of local processes."""
    if [executor, scheduler, processes].count(None) < 2:
        raise ExactFilterError("give at most one of workers, executor and scheduler")
    if executor is not None and not hasattr(executor, "submit"):
        raise ExactFilterError(f"the executor must be a concurrent.futures.Executor, not {shown(executor)}")
    if processes is not None and (not isinstance(processes, int) or processes < 1):
        raise ExactFilterError(f"workers must be a positive whole number, not {shown(processes)}")
    if executor is not None:
        return contextlib.nullcontext(Workers(executor))
    return _local(processes, points) if scheduler is None else _cluster(scheduler)


@contextlib.contextmanager
def _local(processes: int | None, points: int) -> Iterator[Workers]:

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
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except ImportError:
        raise ExactFilterError("a scheduler needs Dask; install the extra `dask`") from None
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


@contextlib.contextmanager
def parallel(
    workers: int | None = None, *, executor: concurrent.futures.Executor | None = None, scheduler: str | None = None
) -> Iterator[None]:
    """Inside a `with` block, panels are computed in blocks of series, with the same results as outside it.

    The blocks go to `executor`, to the Dask `scheduler` at that address, or to `workers` processes, by default
    one a core.
    """
    with workers_for(executor, scheduler, workers, _MOST_PROCESSES) as pool:
        token = mapper.set(functools.partial(_mapped, pool))
        try:
            yield
        finally:
            mapper.reset(token)


def _mapped[T](pool: Workers, calls: Sequence[Callable[[], T]]) -> list[T]:
    def call_for(position: int) -> Callable[[], bytes]:
        return functools.partial(_run, pickled(calls[position]))

    results: dict[int, T] = {}
    with contextlib.closing(pool.results(range(len(calls)), call_for, "Blocks of series")) as finished:
        for position, answer in finished:
            results[position] = result = pickle.loads(answer)
            if isinstance(result, Exception):
                raise result
    return [results[position] for position in range(len(calls))]


def _run(job: bytes) -> bytes:
    """In a worker. An error is sent back as the result, since one that is raised would be the executor's."""
    try:
        return pickle.dumps(pickle.loads(job)())
    except Exception as error:
        return pickle.dumps(error)
