"""The same jobs as a competent user would write them, for one input each. None of them proves a digit."""

import collections
import functools
import itertools
import math

import gmpy2
import mpmath
import numpy as np
import sympy


def machine_unit():
    """Six million 128-bit multiply-adds through gmpy2: the baseline where no other method can do the job."""
    with gmpy2.context(precision=128):
        x, y, total = gmpy2.mpfr(1) / 3, gmpy2.mpfr(1) / 7, gmpy2.mpfr(0)
        for _ in range(6_000_000):
            total += x * y


def level_table(theta, top, time):
    """In doubles, by squaring a short step, which unlike the series does not cancel."""
    rates = np.array([n * (n + theta - 1) / 2 for n in range(top + 1)]) * time / 2**30
    step = np.diag(1 - rates) + np.diag(rates[1:], -1)
    return np.linalg.matrix_power(step, 2**30)


def numpy_filter(predict, theta, samples, gap):
    """The weights at the last time, for equal atoms, as an array over a box of counts."""
    table = level_table(theta, sum(map(sum, samples)), gap)
    weights, low = np.ones((1,) * len(samples[0])), np.zeros(len(samples[0]), int)
    for index, sample in enumerate(samples):
        if index:
            weights = predict(np.pad(weights, [(count, 0) for count in low]), table)
        counts, low = np.indices(weights.shape), np.array(sample)
        for j in np.repeat(range(len(sample)), sample):
            weights = weights * (theta / len(sample) + counts[j]) / (theta + counts.sum(axis=0))
            counts[j] += 1
        weights /= weights.sum()
    return weights


def pairwise(weights, table):
    """The other packages' prediction: every component is paired with every point below it."""
    binomials = np.array([[float(math.comb(m, n)) for n in range(len(table))] for m in range(len(table))])
    kernel, levels = table / np.maximum(binomials, 1), np.indices(weights.shape).sum(axis=0)
    predicted = np.zeros(weights.shape)
    for m in map(tuple, np.argwhere(weights)):
        below = tuple(slice(count + 1) for count in m)
        ways = math.prod(np.ix_(*(binomials[count, : count + 1] for count in m)))
        predicted[below] += weights[m] * ways * kernel[sum(m)][levels[below]]
    return predicted


def sweep(weights, table):
    """Our prediction: all components lose one lineage at a time."""
    counts = np.indices(weights.shape)
    levels = counts.sum(axis=0)
    shares = counts / np.maximum(levels, 1)
    predicted = np.zeros(weights.shape)
    for lost in range(levels.max() + 1):
        predicted += weights * table.diagonal(-lost).take(levels, mode="clip")
        weights = sum(np.roll(weights * share, -1, axis) for axis, share in enumerate(shares))
    return predicted


def one_level(theta, samples, gap, cap):
    """Our route for a long series: the log-likelihood of three equal atoms, with the law on one level up to `cap`."""
    table = level_table(theta, cap + max(map(sum, samples)), gap)
    weights, total, alpha = np.ones((1, 1)), 0, theta / 3  # by the first two counts; the third follows from the level

    def counts(level):
        first, second = np.indices((level + 1, level + 1))
        return first, second, np.maximum(level - first - second, 0)

    def raised(weights, cells):
        """One more draw from the urn, which falls in one of `cells`."""
        level = len(weights) - 1
        shares = (weights * (alpha + counts(level)[j]) / (theta + level) for j in cells)
        margins = [[(1, 0), (0, 1)], [(0, 1), (1, 0)], [(0, 1), (0, 1)]]
        return sum(np.pad(share, margins[j]) for j, share in zip(cells, shares, strict=True))

    for index, sample in enumerate(samples):
        if index:
            top, slabs = len(weights) - 1, [weights]
            for level in range(top, 0, -1):
                first, second, third = (slabs[-1] * count / level for count in counts(level))
                slabs.append(first[1:, :-1] + second[:-1, 1:] + third[:-1, :-1])
            weights = slabs.pop() * table[top, 0]
            for level in range(1, min(top, cap) + 1):
                weights = raised(weights, range(3)) + slabs.pop() * table[top, level]
        for j in np.repeat(range(3), sample):
            weights = raised(weights, [j])
        total, weights = total + math.log(weights.sum()), weights / weights.sum()
    return total


def recurrence_table(theta, top, time, digits):
    """The top row from its series, with 3 spare bits a lineage, and the rows below from our recurrence."""
    rates = [gmpy2.mpq(n * (n + theta - 1), 2) for n in range(top + 1)]
    twice = np.array([int(2 * rate) for rate in rates], object)
    bits = round(3.33 * digits) + 30
    with gmpy2.context(precision=bits + 3 * top):
        terms, row = np.array([], object), []
        for end in range(top, -1, -1):  # term k of p(top, end), for k from `end` to `top`
            terms = terms * twice[min(end + 1, top)] / (twice[end] - twice[end + 1 :])
            ratio = gmpy2.mpq(math.prod(twice[end + 1 :]), math.prod(twice[end + 1 :] - twice[end]))
            terms = np.append(ratio * gmpy2.exp(-rates[end] * time), terms)
            row.append(terms.sum())
    with gmpy2.context(precision=bits):
        rows = [np.array([+entry for entry in row[::-1]], object)]
        for n in range(top, 0, -1):
            above = rows[-1]
            rows.append((twice[1 : n + 1] * above[1:] + (twice[n] - twice[:n]) * above[:-1]) / twice[n])
    return rows[::-1]


def sympy_filter(samples):
    """For two equal atoms, in SymPy's field of rational functions of theta, with a term for each choice of decays."""
    field, theta = sympy.field("theta", sympy.QQ)

    def rate(n):
        return n * (theta + n - 1) / 2

    def rising(start, length):
        return math.prod((start + j for j in range(length)), start=field.one)

    @functools.cache
    def coefficient(start, end, k):
        above = math.prod(map(rate, range(end + 1, start + 1)), start=field.one)
        return above / math.prod(rate(j) - rate(k) for j in range(end, start + 1) if j != k)

    terms = {((0, 0), ()): field.one}  # by counts, and by the decay in each gap
    for index, sample in enumerate(samples):
        if index:
            predicted = collections.defaultdict(lambda: field.zero)
            for (m, decays), weight in terms.items():
                for n in itertools.product(*(range(count + 1) for count in m)):
                    share = weight * math.prod(map(math.comb, m, n, strict=True)) / math.comb(sum(m), sum(n))
                    for k in range(sum(n), sum(m) + 1):
                        predicted[n, (*decays, k)] += share * coefficient(sum(m), sum(n), k)
            terms = predicted
        updated = {}
        for (m, decays), weight in terms.items():
            chance = math.prod(map(rising, [theta / 2 + n for n in m], sample, strict=True)) / rising(
                theta + sum(m), sum(sample)
            )
            updated[(m[0] + sample[0], m[1] + sample[1]), decays] = weight * chance
        terms = updated
    gaps, weights = sympy.symbols(f"t1:{len(samples)}"), collections.defaultdict(int)
    for (m, decays), weight in terms.items():
        exponent = sum(rate(k).as_expr() * gap for k, gap in zip(decays, gaps, strict=True))
        weights[m] += weight.as_expr() * sympy.exp(-exponent)
    total = sympy.Add(*weights.values())
    return {m: weight / total for m, weight in weights.items()}


THETA, SIGMA = gmpy2.mpq(6, 5), gmpy2.mpq(4, 5)  # of the generalized gamma prior


def gibbs_weights(size, groups):
    """V(size, k) for k up to `groups`, by the trapezoid rule in log u. The nodes suit sizes of 500 to 1,000."""
    step = gmpy2.mpfr(1) / 30
    u = np.array([gmpy2.exp(step * node) for node in range(-30, 300)], object)
    power = (1 + u) ** gmpy2.mpfr(SIGMA)
    terms = (u / (1 + u)) ** size * np.array([gmpy2.exp(THETA * (1 - x)) for x in power], object)
    terms, factor = terms * step / gmpy2.factorial(size - 1), THETA * SIGMA * power
    return [(terms := terms * factor).sum() for _ in range(groups)]


def eppf(counts):
    """To about 45 digits."""
    with gmpy2.context(precision=170):
        sigma = gmpy2.mpfr(SIGMA)
        within = math.prod(gmpy2.gamma(count - sigma) / gmpy2.gamma(1 - sigma) for count in counts)
        return gibbs_weights(sum(counts), len(counts))[-1] * within


def distinct_values(size):
    """The weights times the generalized Stirling numbers, from their triangle, to about 17 digits."""
    with gmpy2.context(precision=80):
        discounts = np.arange(size + 1, dtype=object) * gmpy2.mpfr(SIGMA)
        row = np.array([gmpy2.mpfr(1)], object)
        for n in range(size):
            row = np.append(row * (n - discounts[: n + 1]), 0) + np.append(0, row)
        return row[1:] * gibbs_weights(size, size)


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


def sympy_duality(alphas, top):
    """Whether the two sides are equal at every point of L(top), in SymPy's ring of polynomials."""
    ring, *x = sympy.ring(f"x:{len(alphas)}", sympy.QQ)
    alphas, cells = list(map(sympy.QQ.convert, alphas)), range(len(alphas))
    theta = sum(alphas)
    drifts = [alphas[i] - theta * x[i] for i in cells]
    covariances = {(i, j): x[i] * (int(i == j) - x[j]) for i in cells for j in cells}

    @functools.cache
    def rising(start, length):
        return math.prod((start + j for j in range(length)), start=sympy.QQ.one)

    def h(m):
        return ring({tuple(m): rising(theta, sum(m)) / math.prod(map(rising, alphas, m, strict=True))})

    def holds(m):
        here = h(m)
        slopes = [here.diff(x[i]) for i in cells]
        left = sum(drifts[i] * slopes[i] for i in cells)
        left += sum(covariance * slopes[i].diff(x[j]) for (i, j), covariance in covariances.items())
        jumps = (m[i] * (h([m[j] - (i == j) for j in cells]) - here) for i in cells if m[i])
        return left == sum(jumps, ring.zero) * (theta + sum(m) - 1)

    return all(map(holds, itertools.product(*(range(most + 1) for most in top))))


def in_numpy(form):
    return sympy.lambdify(sympy.symbols("theta t"), form.expression, "numpy", cse=True)


def in_mpmath(form):
    """With enough digits for the worst of the times."""
    function = sympy.lambdify(sympy.symbols("theta t"), form.expression, "mpmath", cse=True)

    def values(theta, times):
        with mpmath.workdps(45):
            return [float(function(mpmath.mpf(theta), mpmath.mpf(time))) for time in times]

    return values


def loci_on_a_grid(counts, gap, nodes=256):
    """Each locus's log-likelihood for two equal atoms and theta = 1, where the eigenfunctions are cosines."""
    angles, orders = (np.arange(nodes) + 0.5) * np.pi / nodes, np.arange(nodes)
    waves, x = np.cos(np.outer(angles, orders)), np.sin(angles / 2) ** 2
    step = waves * (np.where(orders, 2, 1) * np.exp(-(orders**2) * gap / 2) / nodes) @ waves.T
    density = np.ones((len(counts), nodes))
    for time in range(counts.shape[1]):
        density = (density @ step if time else density) * np.exp(counts[:, time] @ np.log([x, 1 - x]))
    return np.log(density.mean(axis=1))
