"""Panels on the executors that tables use."""

import concurrent.futures
import contextlib
import functools
import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar, cast

from exactfilter.errors import ExactFilterError
from exactfilter.models.panels import mapper
from exactfilter.resources import Limits, current_limits, limits, track
from exactfilter.tabulation.executors import Workers, workers_for

T = TypeVar("T")

_MOST_PROCESSES = 1024


@contextlib.contextmanager
def parallel(
    workers: int | None = None, *, executor: concurrent.futures.Executor | None = None, scheduler: str | None = None
) -> Iterator[None]:
    """Inside a `with` block, panels are computed in blocks of series, with the same results as outside it.

    The blocks go to `executor`, to the Dask `scheduler` at that address, or to `workers` processes, by default
    one a core.
    """
    if [executor, scheduler, workers].count(None) < 2:
        raise ExactFilterError("give at most one of workers, executor and scheduler")
    with workers_for(executor, scheduler, workers, _MOST_PROCESSES) as pool:
        token = mapper.set(functools.partial(_mapped, pool))
        try:
            yield
        finally:
            mapper.reset(token)


def _mapped(pool: Workers, calls: Sequence[Callable[[], T]]) -> list[T]:
    import cloudpickle

    jobs = (
        (str(i), functools.partial(_run, cloudpickle.dumps(call), current_limits())) for i, call in enumerate(calls)
    )
    results = {}
    with contextlib.closing(pool.results(jobs)) as finished:
        for _, (position, pickled) in zip(track(calls, "Blocks of series"), finished, strict=True):
            results[position] = result = pickle.loads(pickled)
            if isinstance(result, Exception):
                raise result
    return [cast(T, results[str(position)]) for position in range(len(calls))]


def _run(job: bytes, allowed: Limits) -> bytes:
    """In a worker. An error is sent back as the result, since one that is raised would be the executor's."""
    try:
        with limits(allowed.seconds, allowed.gigabytes):
            return pickle.dumps(pickle.loads(job)())
    except Exception as error:
        return pickle.dumps(error)
