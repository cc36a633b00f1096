"""Measures the seconds for each kind of operation, and holds the estimates of random jobs against the clock.

python benchmarks/costs.py [JOBS [SEED]]
"""

import multiprocessing
import random
import statistics
import sys
import time
import timeit
from pathlib import Path

import numpy as np
import sympy

import exactfilter as ef
from exactfilter.arithmetic import choice, prices
from exactfilter.arithmetic.arrays import Links
from exactfilter.arithmetic.balls import Balls
from exactfilter.arithmetic.exact import Exact
from exactfilter.arithmetic.precision import GUARD_BITS, at_precision, bits_for

POINTS, SLOTS = 2000, 40
SECONDS = (0.1, 6)  # jobs that take less, or are estimated to take more, are passed over
LEAST_BYTES = 30e6  # below this, memory is the allocator's and not the job's


def best_of(work, count):
    return min(timeit.repeat(work, number=1, repeat=5, timer=time.process_time)) / count


def measured(arithmetic):
    """The seconds for an operation on a single value, an entry, a vector and a slot."""
    third = arithmetic.number(sympy.Rational(1, 3))
    values = arithmetic.progression(third, POINTS)
    links = Links((np.arange(POINTS, dtype=np.int32) + np.arange(3, dtype=np.int32)[:, None]) % POINTS)

    def on_vectors(width):
        vectors = arithmetic.vectors([values[:width]]).gathered(Links(np.zeros((1, POINTS), np.int32), values[:1]))
        return best_of(lambda: vectors.gathered(links), 2 * POINTS)

    slot = (on_vectors(SLOTS) - on_vectors(8)) / (SLOTS - 8)
    scalar = best_of(lambda: [third * third + third for _ in range(POINTS)], 2 * POINTS)
    return scalar, best_of(lambda: values * values + values, 2 * POINTS), on_vectors(1) - slot, slot


def operations():
    print("| Nanoseconds, measured (priced) | Single value | Entry | Vector | Slot |\n|---|--:|--:|--:|--:|")
    kinds = [(bits, kind) for kind in (Balls, choice.in_words) for bits in (77, 127, 300)]
    for bits, kind in [(53, lambda bits: Exact()), *kinds, (3400, Balls)]:
        arithmetic = kind(bits)
        found = at_precision(bits, lambda: measured(arithmetic))  # noqa: B023 - called at once
        priced = arithmetic.prices.scalar, arithmetic.prices.entry, arithmetic.prices.vector, arithmetic.prices.slot
        cells = (f"{1e9 * real:.3g} ({1e9 * price:.3g})" for real, price in zip(found, priced, strict=True))
        print(f"| {arithmetic} | {' | '.join(cells)} |")
    short, indices = choice.in_words(127).integers(np.arange(4)), np.arange(100_000) * 7 % 100_000
    call = best_of(lambda: [short[1:] * short[:-1] for _ in range(1000)], 3000)
    index = best_of(lambda: indices[indices], len(indices))
    print(f"\nA call: {1e9 * call:.0f} ({1e9 * prices.CALL_SECONDS:.0f}). ", end="")
    print(f"An index: {1e9 * index:.2g} ({1e9 * prices.INDEX_SECONDS:.2g}).\n")


def random_job(rng):
    """A description, and the last law of simulated data."""
    types, theta = rng.choice([0, 0, 2, 3, 4]), rng.choice(["1/2", 1, 3, 10])
    times, size = rng.choice([2, 3, 5, 10, 30, 100]), rng.choice([3, 10, 30, 100, 300])
    gap, digits = sympy.Rational(1, rng.choice([1, 3, 10, 30, 100])), rng.choice([10, 15, 30, 60, 150])
    base = ef.uniform(range(types)) if types else None
    model = ef.Refresh(ef.Dirichlet(theta, base)) if rng.random() < 0.1 else ef.FlemingViot(theta, base)
    data = model.simulate([gap * index for index in range(times)], size, seed=rng.randrange(10**6))
    lists = rng.random() < 0.3
    words = [type(model).__name__, "weights" if lists else "likelihood", types or "-", theta, times, size, gap, digits]
    return " | ".join(map(str, words)), lists, model.filter(data, digits)[-1]


def estimated_and_real(seed):
    """For the job of this seed, in the arithmetic that a long job gets; None if it is too small or too large."""
    description, lists, law = random_job(random.Random(seed))
    bits, inference = bits_for(law.digits) + GUARD_BITS, law._inference
    arithmetic = choice.in_words(bits) if bits <= choice.words.MAX_PRECISION else Balls(bits)

    def run():
        began = time.process_time()
        cost = (inference.listing_cost if lists else inference.likelihood_cost)(arithmetic)
        if not (cost.affordable and cost.seconds < SECONDS[1]):
            return None
        before = resident("VmRSS")
        with ef.limits(gigabytes=max(0.01, 1.01 * cost.bytes / 1e9)):  # what is only cached then takes a fifth of that
            inference.listing(arithmetic) if lists else inference.likelihood(arithmetic, ())
        seconds, size = time.process_time() - began, resident("VmHWM") - before
        return (description, cost, seconds, size) if max(seconds, cost.seconds) > SECONDS[0] else None

    return at_precision(bits, run)


def resident(field):
    """Bytes of this process, now or at its peak. Linux only."""
    (line,) = (line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return 1024 * int(line.split()[1])


def jobs(count, first_seed):
    print("| Model | Job | Atoms | theta | Times | Size | Gap | Digits | s, estimated | s | MB, estimated | MB |")
    print("|---" * 12 + "|")
    ratios = {"Time": [], "Memory": []}
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for found in filter(None, pool.imap(estimated_and_real, range(first_seed, first_seed + 100 * count))):
            description, cost, seconds, size = found
            print(f"| {description} | {cost.seconds:.2f} | {seconds:.2f} | {cost.bytes / 1e6:.0f} | {size / 1e6:.0f} |")
            ratios["Time"].append(cost.seconds / seconds)
            ratios["Memory"] += [cost.bytes / max(size, 1)] if max(size, cost.bytes) > LEAST_BYTES else []
            if len(ratios["Time"]) == count:
                break
    for name, found in ratios.items():
        within = sum(1 / 3 <= ratio <= 3 for ratio in found)
        spread = f"from {min(found):.2f} to {max(found):.2f}, median {statistics.median(found):.2f}"
        print(f"\n{name}: {within} of {len(found)} within a factor of three; estimated over real {spread}.")


if __name__ == "__main__":
    operations()
    for bits in (61, 77, 127, 226):  # loaded once, before the jobs fork
        choice.in_words(bits)
    jobs(*map(int, [*sys.argv[1:], *["60", "0"][len(sys.argv) - 1 :]]))
