"""Independent data sets from one model."""

import inspect
from collections.abc import Callable, Hashable, Iterable

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.data.panel import Panel
from exactfilter.data.samples import Data, Exposures
from exactfilter.errors import ExactFilterError
from exactfilter.resources import track
from exactfilter.sampling.randomness import Seed, random_source, require_room

_NUMBERS_A_SAMPLE = 10  # as much memory as a sample takes while the panel is put together


def simulated(
    simulate: Callable[..., Data],
    series: int | Panel,
    times: Iterable[Parameter] | None,
    size: Parameter | None,
    seed: Seed,
    exposures: Exposures = None,
) -> Panel:
    """Call a model's `simulate` for each series. It takes a size unless the model draws its own."""
    rng, takes_size = random_source(seed), "size" in inspect.signature(simulate).parameters

    def like(data: Data) -> Data:
        sizes: dict[str, object] = {"size": [sum(counts.values()) for counts in data.values()]}
        if not takes_size:
            sizes = {"exposures": [data.exposures[time] for time in data.times]}
        return Data(simulate(list(map(data.calendar.written, data.times)), seed=rng, **sizes), data.calendar)

    if isinstance(series, Panel):
        if times is not None or size is not None or exposures is not None:
            raise ExactFilterError("a panel gives its own times and sizes; leave out the others")
        return Panel.of_series({name: like(series[name]) for name in track(series.names, "Simulating")})
    if times is None or takes_size == (size is None):
        raise ExactFilterError(f"give the times{' and a size' if takes_size else ', but no size: this model draws it'}")
    if takes_size and exposures is not None:
        raise ExactFilterError("exposures go with Dawson-Watanabe; this model takes a size")
    names = range(1, parameters.count(series, "the number of series") + 1)
    listed = times if isinstance(times, str | range) or not isinstance(times, Iterable) else list(times)
    sizes = {"size": size} if takes_size else {"exposures": exposures}
    require_room(len(names) * len(simulate(listed, seed=0, **sizes)) * _NUMBERS_A_SAMPLE)
    drawn: dict[Hashable, Data] = {name: simulate(listed, seed=rng, **sizes) for name in track(names, "Simulating")}
    return Panel.of_series(drawn)
