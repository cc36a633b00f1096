"""Progress bars on a terminal, for work that turns out to be long."""

import contextlib
import sys
import time
from collections.abc import Iterator, Sequence

lazy from rich.console import Console
lazy from rich.progress import Progress

from exactfilter.resources import reporter

_PATIENCE_SECONDS = 0.5


@contextlib.contextmanager
def progress_bars() -> Iterator[None]:
    """Within this, tracked work that lasts shows a bar."""
    if not sys.stderr.isatty():
        yield
        return
    bars = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)

    def report[T](items: Sequence[T], description: str) -> Iterator[T]:
        started = time.monotonic()
        task = None
        try:
            for done, item in enumerate(items):
                if task is None and time.monotonic() - started > _PATIENCE_SECONDS:
                    bars.start()
                    task = bars.add_task(description, total=len(items))
                if task is not None:
                    bars.update(task, completed=done)
                yield item
        finally:
            if task is not None:
                bars.remove_task(task)
                if not bars.tasks:
                    bars.stop()

    token = reporter.set(report)
    try:
        yield
    finally:
        reporter.reset(token)
        bars.stop()
