"""The options that say where the series of a panel, or the points of a grid, are computed."""

import contextlib
import dataclasses

from cyclopts import Parameter

import exactfilter as ef
from exactfilter.cli.lists import OptionalWhole


@Parameter(name="*", group="Workers")
@dataclasses.dataclass(frozen=True, kw_only=True)
class WorkerOptions:
    """The keywords of `parallel`."""

    workers: OptionalWhole = None
    """The number of local processes. By default a grid has one for each core, and a panel needs none."""
    scheduler: str | None = None
    """The address of a Dask scheduler to run on."""

    def started(self) -> contextlib.AbstractContextManager[None]:
        """Within this, panels go to the workers."""
        is_wanted = self != WorkerOptions()
        return ef.parallel(self.workers, scheduler=self.scheduler) if is_wanted else contextlib.nullcontext()
