"""Reference values over a grid of parameters, on local cores or a cluster."""

import collections
import concurrent.futures
import contextlib
import dataclasses
import itertools
import json
import math
import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from exactfilter.arithmetic.parameters import parameter
from exactfilter.display.tables import Table, headings, plain
from exactfilter.errors import ExactFilterError
from exactfilter.files.checkpoint import Checkpoint, decoded, encoded
from exactfilter.files.executors import Submit, submitter
from exactfilter.resources import Limits, current_limits, limits, track

MAX_POINTS = 1_000_000
_IN_FLIGHT = 1000

Outcome = dict[str, Any]  # {"values": {column: encoded result}} or {"error": message}


class TableInterrupted(KeyboardInterrupt):
    """Ctrl-C during `table`. Its attribute `table` holds the finished rows."""

    table: Table


def table(
    function: Callable[..., Any],
    grid: Mapping[str, Iterable[Any]],
    *,
    executor: concurrent.futures.Executor | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    resume: bool = False,
    description: str = "",
) -> Table:
    """Call `function(**point)` at every point of the grid. It returns a result, or a mapping of names to results.

    The work goes to `executor`, to the Dask `scheduler` at that address, or to `workers` processes, by default one a
    core. A point that fails has its message in the column `error`. Finished rows are kept in `checkpoint`; `resume`
    takes them up if the `description` is the same and the first, middle and last of them can be reproduced.
    """
    import cloudpickle

    points = _points(grid)
    if not callable(function) or [executor, scheduler, workers].count(None) < 2:
        raise ExactFilterError("table takes a function, and at most one of executor, scheduler and workers")
    try:
        job = cloudpickle.dumps(function)
    except (pickle.PicklingError, TypeError) as error:
        raise ExactFilterError(f"the function cannot be sent to workers: {error}") from error
    with submitter(executor, scheduler, workers, len(points)) as submit:
        store = None if checkpoint is None else Checkpoint(Path(checkpoint), description, resume)
        done = _resumed(store, submit, job, points) if store else {}
        try:
            waiting = [key for key in points if key not in done]
            outcomes = _outcomes(submit, job, {key: points[key] for key in waiting})
            for _ in track(waiting, "Tabulating"):
                key, done[key] = next(outcomes)
                if store:
                    store.add(key, done[key])
        except KeyboardInterrupt:
            interrupted = TableInterrupted()
            interrupted.table = _assembled(grid, points, done)
            raise interrupted from None
    return _assembled(grid, points, done)


def _points(grid: Mapping[str, Iterable[Any]]) -> dict[str, dict[str, Any]]:
    if not isinstance(grid, Mapping) or not grid or not all(isinstance(name, str) for name in grid):
        raise ExactFilterError("the grid must map names to lists of values, as in {'theta': [1, 2]}")
    axes = [
        list(itertools.islice(axis, MAX_POINTS + 1))
        if isinstance(axis, Iterable) and not isinstance(axis, str)
        else [axis]
        for axis in grid.values()
    ]
    if not 0 < math.prod(map(len, axes)) <= MAX_POINTS:
        raise ExactFilterError(f"the grid must have from 1 to {MAX_POINTS:,} points")
    points = (dict(zip(grid, values, strict=True)) for values in itertools.product(*axes))
    keyed, repeats = {}, collections.Counter[str]()
    for point in points:  # values that print alike need not be equal, so each keeps its row
        key = json.dumps({name: [type(value).__name__, plain(value)] for name, value in point.items()})
        keyed[f"{key}{repeats[key] or ''}"] = point
        repeats[key] += 1
    return keyed


def _resumed(store: Checkpoint, submit: Submit, job: bytes, points: dict[str, dict[str, Any]]) -> dict[str, Outcome]:
    """The stored rows that hold values. Failed points are tried again, since the limits may have been raised."""
    done = {key: outcome for key, outcome in store.rows.items() if key in points and "values" in outcome}
    stored = [key for key in points if key in done]
    checked = [stored[index] for index in (0, len(stored) // 2, -1) if stored]  # one alone may be a trivial case
    for key, outcome in _outcomes(submit, job, {key: points[key] for key in checked}):
        if json.dumps(outcome) != json.dumps(done[key]):
            raise store.mismatch()
    return done


def _outcomes(submit: Submit, job: bytes, points: dict[str, dict[str, Any]]) -> Iterator[tuple[str, Outcome]]:
    queue, running = iter(points.items()), dict[concurrent.futures.Future[Outcome], str]()
    finished: SimpleQueue[concurrent.futures.Future[Outcome]] = SimpleQueue()
    try:
        for _ in points:
            for key, point in itertools.islice(queue, _IN_FLIGHT - len(running)):
                future = submit(_evaluate, job, point, current_limits())
                running[future] = key
                future.add_done_callback(finished.put)
            future = finished.get()
            yield running.pop(future), future.result()
    except concurrent.futures.BrokenExecutor as error:
        raise ExactFilterError("a worker died, perhaps out of memory; rows in a checkpoint are kept") from error


def _evaluate(job: bytes, point: dict[str, Any], allowed: Limits) -> Outcome:
    try:
        with limits(**dataclasses.asdict(allowed)):
            result = pickle.loads(job)(**point)
        columns = result if isinstance(result, Mapping) else {"value": result}
        return {"values": {str(name): encoded(value) for name, value in columns.items()}}
    except ExactFilterError as error:
        return {"error": str(error)}
    except Exception as error:  # a user's function may fail in any way, and the other rows still count
        return {"error": f"{type(error).__name__}: {error}"}


def _assembled(names: Iterable[str], points: dict[str, dict[str, Any]], done: dict[str, Outcome]) -> Table:
    finished = [(point, done[key]) for key, point in points.items() if key in done]
    columns = list(dict.fromkeys(name for _, outcome in finished for name in outcome.get("values", ()))) or ["value"]
    rows = [
        [
            *map(_cell, point.values()),
            *(decoded(outcome.get("values", {}).get(c)) for c in columns),
            outcome.get("error"),
        ]
        for point, outcome in finished
    ]
    return Table([*headings([*names, *columns], ["error"]), "error"], rows)


def _cell(value: Any) -> Any:
    """Text that spells a number is that number, so that -1 is not marked as text in CSV."""
    if isinstance(value, str) and value.startswith(("-", "+")):
        with contextlib.suppress(ExactFilterError):
            if (number := parameter(value, "a grid value")).is_Rational:
                return number
    return value
