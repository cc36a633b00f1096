"""For each line of a report, a fault that this line alone refutes."""

import pytest
import sympy

import exactfilter as ef
from exactfilter.verification import of_gamma_measure

TINY = sympy.Rational(1, 10**40)


def refuted(model, size=3):
    return {check.claim for check in ef.verify(model, size).refuted}


def with_method(instance, name, change):
    """A copy of `instance` whose method `name` returns change(right answer, *arguments)."""
    kind = type(instance)

    def method(self, *arguments):
        return change(getattr(kind, name)(self, *arguments), *arguments)

    return type("Faulty", (kind,), {name: method})(*instance.__reduce__()[1])


def too_large(right, *arguments):
    return right * (1 + TINY)


def patched(owner, name, change):
    def plant(monkeypatch):
        right = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda self, *arguments: change(right(self, *arguments), self, *arguments))
        return ef.FlemingViot(1)

    return plant


def wrong_likelihoods(change, model=None):
    """The likelihood of each series, alone or in a panel, is change(right answer, model, list of samples)."""
    model = model or ef.Model(ef.Dirichlet(1), ef.Kingman(1))
    right = type(model).likelihood

    def likelihood(self, data, each=False):
        if each:
            return {name: likelihood(self, series) for name, series in data.items()}
        return change(right(self, data), self, list(data.values()))

    def plant(monkeypatch):
        monkeypatch.setattr(type(model), "likelihood", likelihood)
        return model

    return plant


def shifted_likelihoods(*shifts):
    """Each shift is a list of samples, and what to add to its probability in any base of two cells or none."""

    def change(right, model, given):
        wanted = (shift for samples, shift in shifts if samples == given)
        return right + (sum(wanted) if len(model.prior.base.atoms) != 1 else 0)

    return wrong_likelihoods(change)


class Unmerged(ef.Dirichlet):
    def with_base(self, base):
        return ef.Dirichlet(self.theta + TINY, base) if base and len(base) == 1 else super().with_base(base)


class Backwards(ef.Redraw):
    def __init__(self, rate=-1):
        self.rate = sympy.sympify(rate)

    def rates_from(self, total):
        return self.jump_rates(total) if total else {}


def wrong_in_three_cells(right, counts):
    return {target: rate * (1 + TINY) for target, rate in right.items()} if sympy.Tuple(*counts).free_symbols else right


def refresh_with(name, change):
    return lambda _: ef.Refresh(with_method(ef.Dirichlet(1), name, change))


LATE_ERROR = ef.DeathProcess(lambda n: sympy.Piecewise((n**2 / 2, n < 70), (n, True)))
FAULTS = {
    "the next observation's law sums to one": refresh_with("predictive_weights", lambda right, _: [*right, TINY]),
    "the EPPF is that of the exponent or the urn": refresh_with("eppf", too_large),
    "P(tie) is that of the exponent or the urn": refresh_with("tie_probability", too_large),
    "merging two cells commutes with time": lambda _: ef.Refresh(Unmerged(1)),
    "reversible, at gap 0": lambda _: ef.Model(ef.Stable("1/2"), ef.Kingman(1)),
    "reversible, at every gap": shifted_likelihoods(
        ([{"a": 2}, {"a": 1}], TINY), ([{"a": 1, "b": 1}, {"a": 1}], -TINY)
    ),
    "the rates are those of Fleming-Viot": lambda _: ef.Model(ef.Dirichlet(1), LATE_ERROR),
    "an observation can be summed out": shifted_likelihoods(([{"a": 1, "c": 1}, {"b": 1}], TINY)),
    "the generator acts on h as the dual does": patched(
        ef.Law, "moment", lambda right, law, powers: right * (1 + TINY * sum(powers.values()))
    ),
    "the Wright-Fisher duality": lambda _: ef.Model(
        ef.Dirichlet(1), with_method(ef.Kingman(1), "jumps", wrong_in_three_cells)
    ),
    "the later sample follows the prior": wrong_likelihoods(
        lambda right, model, _: right if model.prior.base.atoms else too_large(right)
    ),
    "every history of cells is possible": lambda _: ef.Model(ef.Dirichlet(1), Backwards()),
    "the correlation is p_11 P(tie)": patched(ef.Model, "correlation", too_large),
    "the predicted weights are p_mn": patched(ef.Law, "weight", too_large),
    "predicted moments are the generator's": shifted_likelihoods(
        ([{"A": 2}, {"A": 1}], TINY), ([{"B": 2}, {"A": 1}], -TINY)
    ),
    "filtered moments are the generator's": shifted_likelihoods(([{"A": 1}, {"B": 1}, {"A": 1}], TINY)),
    "forward equations, from the identity": patched(ef.Model, "transition", too_large),
    "no rate is negative": lambda _: ef.Model(ef.Dirichlet(1), ef.Subordinated(ef.Kingman(1), "u + u**2")),
    "smoothed moments are the generator's": patched(
        ef.Law, "items", lambda right, law: [(m, too_large(w) if w.free_symbols else w) for m, w in right]
    ),
}


@pytest.mark.parametrize("claim", FAULTS)
def test_one_line_alone_refutes_its_fault(claim, monkeypatch):
    assert refuted(FAULTS[claim](monkeypatch)) == {claim}


@pytest.mark.parametrize("in_panels", [False, True])
def test_a_fault_only_in_panels_or_only_outside_them_is_found(in_panels, monkeypatch):
    right = ef.Model.likelihood

    def likelihood(self, data, each=False):
        found = right(self, data, each=each)
        if each != in_panels:
            return found
        return {name: too_large(value) for name, value in found.items()} if each else too_large(found)

    monkeypatch.setattr(ef.Model, "likelihood", likelihood)
    assert "merging two cells commutes with time" in refuted(ef.FlemingViot(1))


def test_a_wrong_law_of_the_total_fails_the_predicted_weights():
    class Hasty(ef.Redraw):
        def jumps(self, counts):
            return {target: rate + TINY for target, rate in super().jumps(counts).items()}

    assert "the predicted weights are p_mn" in refuted(ef.Model(ef.Dirichlet(1), Hasty()))


def test_the_refresh_generator_does_not_use_the_priors_own_probabilities():
    class Mislabelled(ef.PitmanYor):
        def gibbs_weights(self, arithmetic, size, groups):
            return ef.PitmanYor(self.theta + TINY, self.sigma).gibbs_weights(arithmetic, size, groups)

    assert refuted(ef.Refresh(Mislabelled(1, "1/3"))) >= {
        "the generator acts on h as the dual does",
        "predicted moments are the generator's",
        "filtered moments are the generator's",
    }


class Watched:
    """A law whose moments are wrong after exactly the steps `faulty`."""

    def __init__(self, law, faulty, steps=""):
        self.law, self.faulty, self.steps = law, faulty, steps

    def update(self, sample):
        return Watched(self.law.update(sample), self.faulty, self.steps + "u")

    def predict(self, time):
        return Watched(self.law.predict(time), self.faulty, self.steps + "p")

    def moment(self, powers):
        return self.law.moment(powers) * (1 + TINY * int(self.steps == self.faulty))


def wrong_after(steps):
    return lambda _: with_method(ef.DawsonWatanabe(1, 2), "start", lambda law: Watched(law, steps))


def with_a_fifth_derivative(monkeypatch):
    right = of_gamma_measure.cox_ingersoll_ross
    monkeypatch.setattr(
        of_gamma_measure, "cox_ingersoll_ross", lambda z, *rest: lambda f: right(z, *rest)(f) + TINY * f.diff(z, 5)
    )
    return ef.DawsonWatanabe(1, 2)


GAMMA_FAULTS = {
    "the Cox-Ingersoll-Ross duality": with_a_fifth_derivative,
    "reversible, at every gap": wrong_likelihoods(
        lambda right, _, samples: right * (1 + TINY * sum(samples[0].values())), ef.DawsonWatanabe(1, 2)
    ),
    "the generator keeps the prior's moments": wrong_after(""),
    "predicted moments are the generator's": wrong_after("upp"),
    "filtered means are the Laplace transform's": wrong_after("upu"),
}


@pytest.mark.parametrize("claim", GAMMA_FAULTS)
def test_one_line_alone_refutes_its_fault_in_dawson_watanabe(claim, monkeypatch):
    assert refuted(GAMMA_FAULTS[claim](monkeypatch)) == {claim}


def partitions_with(name, change):
    return lambda _: with_method(ef.PoissonDirichlet(2, "1/7"), name, change)


def wrong_partition_probability(is_faulty):
    """`is_faulty` is asked about the names of the symbols in the right answer."""

    def plant(monkeypatch):
        model = ef.PoissonDirichlet(2, "1/7")
        kind = type(model.start())
        right = kind.probability

        def probability(law, sizes):
            value = right(law, sizes)
            return too_large(value) if is_faulty({symbol.name for symbol in value.free_symbols}) else value

        monkeypatch.setattr(kind, "probability", probability)
        return model

    return plant


PARTITION_FAULTS = {
    "reversible, at every gap": wrong_likelihoods(
        lambda right, _, samples: right * (1 + TINY * len(samples[0])), ef.PoissonDirichlet(2, "1/7")
    ),
    "the dual's transitions are the generator's": partitions_with("transition", too_large),
    "the generator keeps the Pitman-Yor law": wrong_partition_probability(lambda gaps: not gaps),
    "the correlation of heterozygosities is the generator's": partitions_with("correlation", too_large),
    "predicted probabilities are the generator's": wrong_partition_probability(lambda gaps: gaps == {"t"}),
    "likelihoods and smoothed laws are the generator's": wrong_partition_probability(lambda gaps: "s" in gaps),
}


@pytest.mark.parametrize("claim", PARTITION_FAULTS)
def test_one_line_alone_refutes_its_fault_in_poisson_dirichlet(claim, monkeypatch):
    size = 4 if "smoothed" in claim else 3  # three samples of two need the larger size
    assert refuted(PARTITION_FAULTS[claim](monkeypatch), size) == {claim}


@pytest.mark.parametrize(
    ("model", "faults"),
    [
        (ef.FlemingViot(1), FAULTS),
        (ef.DawsonWatanabe(1, 2), GAMMA_FAULTS),
        (ef.PoissonDirichlet(1, 0), PARTITION_FAULTS),
    ],
)
def test_every_line_has_a_fault(model, faults):
    """Those of the routes are planted beside the tests of a user's generator."""
    report = ef.verify(model)
    assert {check.claim for check in report.checks if check.verdict != "not applicable"} == {*faults, *report.routes}
