"""The usual ways to do the same jobs, for comparison. None of them proves a digit."""

import itertools
import math
import random

import flint
import mpmath
import numpy as np
import sympy


def machine_unit():
    """Six million 128-bit multiply-adds through gmpy2: the baseline where no other method can do the job."""
    import gmpy2

    with gmpy2.context(precision=128):
        x, y, total = gmpy2.mpfr(1) / 3, gmpy2.mpfr(1) / 7, gmpy2.mpfr(0)
        for _ in range(6_000_000):
            total += x * y


def level_table(theta, top, time):
    """In doubles, by squaring a short step, which unlike the series does not cancel."""
    rates = np.array([n * (n + theta - 1) / 2 for n in range(top + 1)]) * time / 2**30
    step = np.diag(1 - rates) + np.diag(rates[1:], -1)
    return np.linalg.matrix_power(step, 2**30)


def pairwise_filter(theta, samples, gap):
    """The peers' algorithm: every component is paired with every point below it. NumPy does the inner loop."""
    top = sum(map(sum, samples))
    binomials = np.array([[float(math.comb(m, n)) for n in range(top + 1)] for m in range(top + 1)])
    kernel = level_table(theta, top, gap) / np.maximum(binomials, 1)
    weights, low = np.ones((1,) * len(samples[0])), np.zeros(len(samples[0]), int)
    for index, sample in enumerate(samples):
        if index:
            predicted = np.zeros(low + weights.shape)
            levels = np.indices(predicted.shape).sum(axis=0)
            for point in np.ndindex(weights.shape):
                m = low + point
                below = tuple(slice(count + 1) for count in m)
                ways = math.prod(np.ix_(*(binomials[count, : count + 1] for count in m)))
                predicted[below] += weights[point] * ways * kernel[m.sum()][levels[below]]
            weights = predicted
        counts, low = np.indices(weights.shape), np.array(sample)
        for j in np.repeat(range(len(sample)), sample):
            weights = weights * (theta / len(sample) + counts[j]) / (theta + counts.sum(axis=0))
            counts[j] += 1
        weights /= weights.sum()
    return weights


def series(theta, start, end, time, rising, factorial, exp):
    """The textbook series for p(start, end)."""
    return int(end == 0) + sum(
        (-1) ** (k - end) * exp(-k * (k + theta - 1) * time / 2) * (2 * k + theta - 1) * rising(theta + end, k - 1)
        * factorial(start) / (factorial(end) * factorial(k - end) * factorial(start - k) * rising(theta + start, k))
        for k in range(max(end, 1), start + 1)
    )  # fmt: skip


def series_entries(top, denominator, digits, entries):
    """Some random entries of the table, each at doubled precision until two results agree."""
    generator = random.Random(0)
    for _ in range(entries):
        end, start = sorted(generator.randint(0, top) for _ in range(2))
        working, previous, value = digits + 10, None, None
        while previous is None or abs(value - previous) > abs(value) / 10**digits:
            with mpmath.workdps(working):
                time = mpmath.mpf(1) / denominator
                previous, value = (
                    value,
                    series(mpmath.mpf(1), start, end, time, mpmath.rf, mpmath.factorial, mpmath.exp),
                )
            working *= 2


def sympy_filter(samples):
    """Plain expressions, tidied with `cancel`, for two equal atoms with symbolic theta and gaps."""
    theta, weights = sympy.Symbol("theta"), {(0, 0): sympy.S.One}

    def rising(start, length):
        return sympy.Mul(*(start + j for j in range(length)))

    for index, sample in enumerate(samples):
        if index:
            gap, predicted = sympy.Symbol(f"t{index}"), {}
            for m, weight in weights.items():
                for n in itertools.product(*(range(count + 1) for count in m)):
                    share = sympy.Rational(math.prod(map(math.comb, m, n)), math.comb(sum(m), sum(n)))
                    step = series(theta, sum(m), sum(n), gap, rising, sympy.factorial, sympy.exp)
                    predicted[n] = predicted.get(n, 0) + weight * share * step
            weights = predicted
        weights = {
            (m[0] + sample[0], m[1] + sample[1]): sympy.cancel(
                weight
                * math.prod(map(rising, [theta / 2 + n for n in m], sample))
                / rising(theta + sum(m), sum(sample))
            )
            for m, weight in weights.items()
        }
    return weights


def alternating_weight(size, groups, sigma=(4, 5), beta=(6, 5)):
    """The generalized gamma weight V(size, groups) by its alternating sum, in Arb at a fixed 5,000 bits."""
    with flint.ctx.workprec(5000):
        sigma, beta = flint.fmpq(*sigma), flint.arb(flint.fmpq(*beta))
        terms = (
            (-1) ** i * math.comb(size - 1, i) * beta ** flint.arb(i / sigma) * beta.gamma_upper(groups - i / sigma)
            for i in range(size)
        )
        return sum(terms) * flint.arb(sigma) ** (groups - 1) * beta.exp() / math.factorial(size - 1)


def wright_fisher(alphas):
    """The generator, duality function, jump rates and count symbols, as `check_duality` takes them."""
    cells, theta = range(len(alphas)), sum(alphas)
    x, m = sympy.symbols(f"x:{len(alphas)}"), sympy.symbols(f"m:{len(alphas)}")
    f = sympy.Function("f")(*x)
    generator = sum(x[i] * (int(i == j) - x[j]) * f.diff(x[i], x[j]) for i in cells for j in cells) / 2
    generator += sum((alphas[i] - theta * x[i]) * f.diff(x[i]) for i in cells) / 2
    h = sympy.rf(theta, sum(m)) * sympy.Mul(*(x[i] ** m[i] / sympy.rf(alphas[i], m[i]) for i in cells))
    jumps = {tuple(-int(i == j) for j in cells): m[i] * (theta + sum(m) - 1) / 2 for i in cells}
    return generator, h, jumps, m


def sympy_duality(alphas, top, points):
    """Substitute, differentiate and expand, at some random points of L(top)."""
    generator, h, jumps, counts = wright_fisher(alphas)
    (f,), chance = generator.atoms(sympy.core.function.AppliedUndef), random.Random(0)
    for _ in range(points):
        at = {count: chance.randint(0, most) for count, most in zip(counts, top, strict=True)}
        here, right = h.subs(at), 0
        for steps, rate in jumps.items():
            if rate.subs(at):
                right += rate.subs(at) * (
                    h.subs({m: at[m] + step for m, step in zip(counts, steps, strict=True)}) - here
                )
        assert sympy.expand(generator.subs(f, here).doit() - right) == 0
