"""Nanoseconds for each operation on arrays of balls, in machine words and in Arb, as a Markdown table.

usage: python benchmarks/kernels.py [WORDS ...]

Each cell is "words / Arb" at the highest precision that so many words serve. It is the best of three rounds.
"""

import sys
import time

import numpy as np
from flint import ctx

from exactfilter.arithmetic.arrays import Links
from exactfilter.arithmetic.balls import Balls
from exactfilter.arithmetic.words import MAX_PRECISION, MAX_WORDS, words_for
from exactfilter.arithmetic.words.arithmetic import Words

LENGTH, POINTS = 10_000, 500


def seconds(job):
    def one_round():
        start, calls = time.process_time(), 0
        while (spent := time.process_time() - start) < 0.01:
            for _ in range(calls + 1):
                job()
            calls += calls + 1
        return spent / calls

    return min(one_round() for _ in range(3))


def neighbours(length):
    """Three nearly contiguous links, like the parents of the points of a level."""
    positions = np.arange(length, dtype=np.int32)
    return np.stack([positions, positions + 1, positions + positions // 30])


def jobs(arithmetic):
    """For each row of the table, a job and the number of operations in it."""
    x = 1 / arithmetic.progression(arithmetic.number(10) / 3, LENGTH)
    y, short, single, balls = x[::-1], x[:8], x[5], list(x)
    links, weighted = Links(neighbours(LENGTH)), Links(neighbours(LENGTH), y, neighbours(LENGTH) % LENGTH)
    short_links, order, starts = Links(neighbours(8)), np.arange(LENGTH)[::-1], np.arange(0, LENGTH, 10)
    parents, slots = Links(neighbours(POINTS)), np.arange(POINTS) % 64
    sparse = Links(np.where(np.arange(10)[:, None] == slots % 10, slots, POINTS).astype(np.int32), y)
    vectors = arithmetic.vectors([x[:64]] * POINTS)

    def sweep(links, width):
        sources, factors = x[: links.sources.shape[1]], y[:width]
        level = arithmetic.vectors([factors] * len(sources))

        def descend():
            nonlocal level
            level = level.descend(links, sources, factors)

        return descend

    return {
        "sum, an entry": (lambda: x + y, LENGTH),
        "product, an entry": (lambda: x * y, LENGTH),
        "quotient, an entry": (lambda: x / y, LENGTH),
        "`total`, an entry": (x.total, LENGTH),
        "`sums` of 10, an entry": (lambda: x.sums(starts), LENGTH),
        "`running_products`, an entry": (x.running_products, LENGTH),
        "selection, an entry": (lambda: x[order], LENGTH),
        "`gathered`, 3 links, an entry": (lambda: x.gathered(links), LENGTH),
        "the same, with weights": (lambda: x.gathered(weighted), LENGTH),
        "`descend`, 3 links, 64 slots, a slot": (sweep(parents, 64), POINTS * 64),
        "the same, 13 slots": (sweep(parents, 13), POINTS * 13),
        "the same, 1 slot": (sweep(parents, 1), POINTS),
        "`Vectors.gathered`, 1 link of 10, a slot": (lambda: vectors.gathered(sparse), POINTS * 64),
        "`slots`, an entry": (lambda: vectors.slots(slots), POINTS),
        "`dyadics`, an entry": (lambda: list(x.dyadics(arithmetic.balls.precision - 20)), LENGTH),
        "from Arb, an entry": (lambda: arithmetic.array(balls), LENGTH),
        "to Arb, an entry": (lambda: list(x), LENGTH),
        "a call: one entry": (lambda: x[5], 1),
        "a call: a slice": (lambda: x[5:50], 1),
        "a call: product of 8": (lambda: short * short, 1),
        "a call: the same, by a value": (lambda: short * single, 1),
        "a call: `gathered` of 8": (lambda: short.gathered(short_links), 1),
        "a call: `descend` of 8 by 8": (sweep(short_links, 8), 1),
    }


def nanoseconds(arithmetic):
    figures = {name: 1e9 * seconds(job) / operations for name, (job, operations) in jobs(arithmetic).items()}
    return {name: f"{figure:.1f}" if figure < 20 else f"{figure:.0f}" for name, figure in figures.items()}


def main():
    highest = {words_for(precision): precision for precision in range(MAX_PRECISION + 1)}
    columns = {}
    for count in map(int, sys.argv[1:] or range(1, MAX_WORDS + 1)):
        with ctx.workprec(highest[count]):
            balls = Balls(highest[count])
            ours, arbs = nanoseconds(Words(balls)), nanoseconds(balls)
        columns[f"{count} ({balls.precision} bits)"] = {name: f"{ours[name]} / {arbs[name]}" for name in ours}
    print("| Words |", " | ".join(columns), "|")
    print("|---" * (len(columns) + 1) + "|")
    for name in ours:
        print(f"| {name} |", " | ".join(column[name] for column in columns.values()), "|")


if __name__ == "__main__":
    main()
