"""Exact filtering for hidden Markov models whose signal is a random probability measure.

Results are closed forms, exact numbers, or floats whose every digit is proven. The estimates of a fit and random
draws are not proven.

>>> import exactfilter as ef
>>> law = ef.FlemingViot(theta=1).filter({0: ["a", "a", "b"], "1/2": ["a", "c"]}, digits=20)[-1]
>>> law.weight({"a": 2, "c": 1})
0.40122474552322222620
"""

from exactfilter.resources import no_garbage

with no_garbage():
    from exactfilter.arithmetic.doubles import floats
    from exactfilter.arithmetic.forms import ExactNumber
    from exactfilter.arithmetic.printing import text
    from exactfilter.data.panel import Panel
    from exactfilter.data.samples import Data
    from exactfilter.display.equations import Equations, latex
    from exactfilter.display.tables import Table
    from exactfilter.duals.death import DeathProcess
    from exactfilter.duals.dual import Dual
    from exactfilter.duals.jump_process import JumpProcess
    from exactfilter.duals.kingman import Kingman
    from exactfilter.duals.redraw import Redraw
    from exactfilter.duals.subordinated import Subordinated
    from exactfilter.errors import ExactFilterError, PrecisionError, TooLargeError
    from exactfilter.lattices.lattice import Lattice
    from exactfilter.laws.law import Law
    from exactfilter.laws.run import Run
    from exactfilter.models.dawson_watanabe import DawsonWatanabe
    from exactfilter.models.fitting.fit import Fit
    from exactfilter.models.model import FlemingViot, Model, Refresh
    from exactfilter.models.panel_run import PanelRun
    from exactfilter.models.poisson_dirichlet import PoissonDirichlet
    from exactfilter.priors.base_measure import uniform
    from exactfilter.priors.dirichlet import Dirichlet
    from exactfilter.priors.generalized_gamma import GeneralizedGamma, InverseGaussian, Stable
    from exactfilter.priors.gibbs import GibbsPrior, PitmanYor
    from exactfilter.priors.nrmi import NRMI
    from exactfilter.priors.prior import Prior
    from exactfilter.reading.readers import as_data, read_base, read_data, read_values
    from exactfilter.resources import limits
    from exactfilter.sampling.measures import Measure
    from exactfilter.sampling.paths import Paths
    from exactfilter.sampling.values import NewValue

# These are imported at their first use, so that a small command starts sooner.
lazy from exactfilter.formulas.checking import check_formula
lazy from exactfilter.formulas.evaluation import evaluate
lazy from exactfilter.formulas.export import code
lazy from exactfilter.formulas.functions import lambdify
lazy from exactfilter.tabulation.executors import parallel
lazy from exactfilter.tabulation.table import table
lazy from exactfilter.verification.compare import compare
lazy from exactfilter.verification.duality.check import check_duality
lazy from exactfilter.verification.verify import verify

__all__ = [
    "NRMI",
    "Data",
    "DawsonWatanabe",
    "DeathProcess",
    "Dirichlet",
    "Dual",
    "Equations",
    "ExactFilterError",
    "ExactNumber",
    "Fit",
    "FlemingViot",
    "GeneralizedGamma",
    "GibbsPrior",
    "InverseGaussian",
    "JumpProcess",
    "Kingman",
    "Lattice",
    "Law",
    "Measure",
    "Model",
    "NewValue",
    "Panel",
    "PanelRun",
    "Paths",
    "PitmanYor",
    "PoissonDirichlet",
    "PrecisionError",
    "Prior",
    "Redraw",
    "Refresh",
    "Run",
    "Stable",
    "Subordinated",
    "Table",
    "TooLargeError",
    "as_data",
    "check_duality",
    "check_formula",
    "code",
    "compare",
    "evaluate",
    "floats",
    "lambdify",
    "latex",
    "limits",
    "parallel",
    "read_base",
    "read_data",
    "read_values",
    "table",
    "text",
    "uniform",
    "verify",
]
