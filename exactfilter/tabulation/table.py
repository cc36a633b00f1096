"""Reference values over a grid of parameters, on local cores or a cluster."""

import collections
import concurrent.futures
import contextlib
import functools
import itertools
import json
import math
import os
import pickle
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from exactfilter.arithmetic.parameters import parameter
from exactfilter.display.tables import Cell, Table, headings, plain
from exactfilter.errors import ExactFilterError, shown
from exactfilter.tabulation.checkpoint import Checkpoint, Outcome, agree, decoded, encoded
from exactfilter.tabulation.executors import Workers, workers_for
from exactfilter.tabulation.fingerprints import Fingerprints, file_digest, files_read
lazy from exactfilter.tabulation.pickling import pickled

MAX_POINTS = 1_000_000

type Point = dict[str, object]


class TableInterrupted(KeyboardInterrupt):
    """Ctrl-C during `table`. Its attribute `table` holds the finished rows."""

    table: Table


def table(
    function: Callable[..., object],
    grid: Mapping[str, Iterable[object]],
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
    takes them up if the `description` is the same. If the function, or what it refers to or reads, may have changed,
    every one of them is computed again, and has to agree.
    """
    points = _points(grid)
    if not callable(function):
        raise ExactFilterError(f"table takes a function of the grid's names, not {shown(function)}")
    job = pickled(function)
    store = None if checkpoint is None else Checkpoint(Path(checkpoint), description, resume)
    origins = _origins(function, points) if store else {}
    done: dict[str, Outcome] = {}

    def call_for(key: str) -> Callable[[], Outcome]:
        return functools.partial(_evaluate, job, points[key], origins.get(key))

    with workers_for(executor, scheduler, workers, len(points)) as pool:
        try:
            done = _resumed(store, origins, pool, call_for) if store else {}
            missing = [key for key in points if key not in done]
            with contextlib.closing(pool.results(missing, call_for, "Tabulating")) as outcomes:
                for key, outcome in outcomes:
                    done[key] = outcome
                    if store:
                        store.add(key, outcome)
        except KeyboardInterrupt:
            interrupted = TableInterrupted()
            interrupted.table = _assembled(grid, points, done)
            raise interrupted from None
    return _assembled(grid, points, done)


def _points(grid: Mapping[str, Iterable[object]]) -> dict[str, Point]:
    if not isinstance(grid, Mapping) or not grid or not all(isinstance(name, str) for name in grid):
        raise ExactFilterError("the grid must map names to lists of values, as in {'theta': [1, 2]}")
    listed = (axis if isinstance(axis, Iterable) and not isinstance(axis, str) else [axis] for axis in grid.values())
    axes = [list(itertools.islice(axis, MAX_POINTS + 1)) for axis in listed]
    if not 0 < math.prod(map(len, axes)) <= MAX_POINTS:
        raise ExactFilterError(f"the grid must have from 1 to {MAX_POINTS:,} points")
    points = (dict(zip(grid, values, strict=True)) for values in itertools.product(*axes))
    keyed = {}
    repeats = collections.Counter[str]()
    for point in points:  # values that print alike need not be equal, so each keeps its row
        key = json.dumps({name: [type(value).__name__, plain(value)] for name, value in point.items()})
        keyed[f"{key}{repeats[key] or ''}"] = point
        repeats[key] += 1
    return keyed


def _origins(function: Callable[..., object], points: dict[str, Point]) -> dict[str, str]:
    """For each point, a digest of all that its row is computed from, but for files."""
    fingerprint = Fingerprints()
    code = fingerprint(function)
    return {key: fingerprint(" ".join([code, *map(fingerprint, point.values())])) for key, point in points.items()}


def _resumed(
    store: Checkpoint, origins: dict[str, str], pool: Workers, call_for: Callable[[str], Callable[[], Outcome]]
) -> dict[str, Outcome]:
    """The stored rows that hold values. Failed points are tried again, since the limits may have been raised."""
    done = {key: store.rows[key] for key in origins if "values" in store.rows.get(key, {})}
    # A worker may read a file for its first row only, so each file counts for all the rows.
    files = {file for outcome in store.rows.values() for file in outcome.get("files", {}).items()}
    same_files = all(file_digest(path) == digest for path, digest in files)
    same_origins = all(outcome.get("origin") in (None, origins[key]) for key, outcome in done.items())

    def reproduced(keys: Sequence[str]) -> dict[str, Outcome]:
        fresh = {}
        with contextlib.closing(pool.results(keys, call_for, "Checking the stored rows")) as outcomes:
            for key, outcome in outcomes:
                if not agree(done[key], outcome):
                    raise store.mismatch()
                fresh[key] = outcome
        return fresh

    keys = list(done)
    if same_files and same_origins:  # three rows guard against what no digest sees, such as a new library
        reproduced(sorted({keys[index] for index in (0, len(keys) // 2, -1) if keys}))
        store.start(store.rows)
    else:
        done = reproduced(keys)
        # Nothing vouches any more for rows outside this grid.
        others = {key: row for key, row in store.rows.items() if "values" in row}
        store.start({key: Outcome(values=row["values"], origin="unknown") for key, row in others.items()} | done)
    return done


def _evaluate(job: bytes, point: Point, origin: str | None) -> Outcome:
    """In a worker. With an `origin`, the outcome is for a checkpoint, and says what it was computed from."""
    if origin is not None:
        with files_read() as files:
            outcome = _evaluate(job, point, None)
        return {**outcome, "origin": origin, "files": files}
    try:
        result = pickle.loads(job)(**point)
        columns = result if isinstance(result, Mapping) else {"value": result}
        return {"values": {str(name): encoded(value) for name, value in columns.items()}}
    except ExactFilterError as error:
        return {"error": str(error)}
    except Exception as error:  # a user's function may fail in any way, and the other rows still count
        return {"error": f"{type(error).__name__}: {error}"}


def _assembled(names: Iterable[str], points: dict[str, Point], done: dict[str, Outcome]) -> Table:
    finished = [(point, done[key]) for key, point in points.items() if key in done]
    columns = list(dict.fromkeys(name for _, outcome in finished for name in outcome.get("values", ()))) or ["value"]
    rows = []
    for point, outcome in finished:
        values = map(outcome.get("values", {}).get, columns)
        rows.append([*map(_cell, point.values()), *map(decoded, values), outcome.get("error")])
    return Table([*headings([*names, *columns], ["error"]), "error"], rows)


def _cell(value: object) -> Cell:
    """Text that spells a number is that number, so that -1 is not marked as text in CSV."""
    if isinstance(value, str) and value.startswith(("-", "+")):
        with contextlib.suppress(ExactFilterError):
            if (number := parameter(value, "a grid value")).is_Rational:
                return number
    return value
