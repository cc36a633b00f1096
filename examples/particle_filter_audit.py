"""An audit of a bootstrap particle filter for two alleles. Run it with `python particle_filter_audit.py`.

The filter moves its particles by a Wright-Fisher chain. It is audited twice: as it should be, and with the usual slip
of N genes where the model has 2N. Resampled particles share ancestors, so the errors come from independent runs.
"""

import io

import numpy as np

import exactfilter as ef

GENES, THETA = 400, 2
DATA = {0: {"a": 7, "b": 3}, 20: {"a": 8, "b": 2}, 50: {"a": 4, "b": 6}, 70: {"a": 3, "b": 7}}  # by generation
RUNS, PARTICLES = 20, 1000


def particle_filter(rng, genes):
    """The weighted particles at the last time, and a row of estimates for each time and for the likelihood."""
    mutation = THETA / (2 * GENES)  # in each generation, to a type drawn afresh
    particles, weights = rng.beta(THETA / 2, THETA / 2, PARTICLES), None
    now, log_likelihood, rows = 0, 0.0, []
    for time, sample in DATA.items():
        if weights is not None:
            particles = rng.choice(particles, PARTICLES, p=weights / weights.sum())
        for _ in range(time - now):
            particles = rng.binomial(genes, (1 - mutation) * particles + mutation / 2) / genes
        weights = particles ** sample["a"] * (1 - particles) ** sample["b"]
        now, log_likelihood = time, log_likelihood + np.log(weights.mean())
        rows.append(f"mean,{time},a,{np.average(particles, weights=weights)}")
    return particles, weights, [*rows, f"log_likelihood,,,{log_likelihood}"]


def audit(genes, seed=1):
    """Test the particles at the last time, and the estimates at all times."""
    truth = ef.FlemingViot(THETA, ef.uniform(["a", "b"]), speed=f"1/{GENES}").filter(DATA, digits=15)
    rng = np.random.default_rng(seed)
    particles, weights, estimates = zip(*(particle_filter(rng, genes) for _ in range(RUNS)), strict=True)
    lines = ["run,quantity,time,type,value", *(f"{run},{row}" for run, rows in enumerate(estimates) for row in rows)]
    return (
        ef.compare(particles, truth[-1], cell="a", weights=weights),
        ef.compare(io.StringIO("\n".join(lines)), truth),
    )


if __name__ == "__main__":
    for title, genes in [("The filter as it should be", GENES), ("With half the genes", GENES // 2)]:
        print(title, *audit(genes), sep="\n\n", end="\n\n")
