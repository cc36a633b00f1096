"""CPU time and peak memory of each job beside its baseline, as a Markdown table.

usage: python benchmarks/run.py [NAME ...]

Every job runs once, in a process of its own, so that no result is cached. *Cold*, it imports Numba and loads the
compiled loops itself if it needs them; *warm*, that is done before the clock starts.
Run it on an idle Linux or macOS machine.
"""

import concurrent.futures
import functools
import gc
import multiprocessing
import resource
import sys

import sympy
from cases import CASES, UNIT

from exactfilter.arithmetic import choice

BY_NAME = {case.name: case for case in CASES}


def usages():
    return [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]


def cpu_seconds():
    return sum(usage.ru_utime + usage.ru_stime for usage in usages())


def measure(name, baseline, warm):
    case = BY_NAME[name]
    job = (case.baseline if baseline else case).prepare()
    sympy.N(sympy.exp(-sympy.Symbol("x") / 3).subs("x", 1) + sympy.log(2))  # SymPy's first use is slow
    for precision in (50, 100, 150, 200) if warm else ():
        choice.in_words(precision)
    gc.collect()  # or the job would pay for the first pass over what was loaded
    start = cpu_seconds()
    job()
    seconds = cpu_seconds() - start
    peak = max(usage.ru_maxrss for usage in usages())
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


@functools.cache
def isolated(name, baseline=False, warm=False):
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, name, baseline, warm).result()


def line(case):
    (seconds, _), (cold, megabytes) = isolated(case.name, warm=True), isolated(case.name)
    shared = next(other for other in CASES if other.baseline is case.baseline)
    their_seconds, their_megabytes = isolated(shared.name, baseline=True)
    ratio = seconds / their_seconds
    if case.baseline is UNIT:
        verdict = f"{ratio:.2g} units"
    else:
        verdict = f"{ratio:.1f} x slower" if ratio > 1 else f"{1 / ratio:.1f} x faster"
    theirs = f"{case.baseline.name} | {their_seconds:.2g} | {their_megabytes:.0f}"
    return f"| {case.job} | {cold:.2g} | {seconds:.2g} | {megabytes:.0f} | {theirs} | {verdict} |"


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(BY_NAME):
        sys.exit(f"unknown: {', '.join(unknown)}. The names are {', '.join(BY_NAME)}")
    print("| Job | Cold | Warm | MB | Baseline | s | MB | Warm, against it |\n|---|--:|--:|--:|---|--:|--:|--:|")
    for name in sys.argv[1:] or BY_NAME:
        print(line(BY_NAME[name]), flush=True)
