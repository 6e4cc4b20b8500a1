"""Default measures that tell X → Y from Y → X."""

import numpy as np

from rulesift.measures.counts import Counts, Floats
from rulesift.measures.definition import define

_Y_EVERYWHERE = "null if ny=n"


@define("a/nx − ny/n", "(−1, 1)", "Pavillon 1991", aliases=("addedValue", "centeredConfidence", "pavillon"))
def added_value(t: Counts) -> Floats:
    """How far X raises the rate of Y."""
    return t.D / (t.n * t.nx)


@define("(a/nx + d/my)/2", "[0, 1]", "Kodratoff 2001", undefined=_Y_EVERYWHERE, aliases=("casualConfidence",))
def causal_confidence(t: Counts) -> Floats:
    """Mean confidence of the rule and its contrapositive."""
    return (t.a / t.nx + t.d / t.my) / 2


@define("(a + d − 2b)/n", "(−2, 1]", "Kodratoff 2001")
def causal_confirm(t: Counts) -> Floats:
    """Causal support less twice the share of counterexamples."""
    return (t.a + t.d - 2 * t.b) / t.n


@define("(a/nx + d/my)/2 − b/nx", "[−1, 1]", "Kodratoff 2001", undefined=_Y_EVERYWHERE)
def causal_confirmed_confidence(t: Counts) -> Floats:
    """Causal confidence less the rate of counterexamples."""
    return causal_confidence(t) - t.b / t.nx


@define("a/nx", "[0, 1]", "Agrawal, Imieliński and Swami 1993")
def confidence(t: Counts) -> Floats:
    """Share of the baskets with X that hold Y."""
    return t.a / t.nx


@define("nx·my/(n·b)", "(0, inf]", "Brin et al. 1997", undefined="null if ny=n; else inf if b=0")
def conviction(t: Counts) -> Floats:
    """Counterexamples expected by chance over those seen."""
    return t.nx * t.my / (t.n * t.b)


@define("abs(a/nx − ny/n)", "[0, 1)", "Kodratoff 2001", recalled=True)
def dependency(t: Counts) -> Floats:
    """How far X moves the rate of Y, either way."""
    return np.abs(added_value(t))


@define("(a − b)/n", "(−1, 1]", "Kodratoff 2001")
def descriptive_confirm(t: Counts) -> Floats:
    """Examples less counterexamples, as a share of all baskets."""
    return (t.a - t.b) / t.n


@define("(a − b)/nx", "[−1, 1]", "Ganascia 1987", aliases=("confirmedConfidence", "ganascia"))
def descriptive_confirmed_confidence(t: Counts) -> Floats:
    """Examples less counterexamples, as a share of the baskets with X."""
    return (t.a - t.b) / t.nx


@define("(a − b)/a", "[−inf, 1]", "Huynh et al. 2007", undefined="−inf if a=0", aliases=("counterexample",))
def example_counterexample(t: Counts) -> Floats:
    """One less the counterexamples for each example."""
    return (t.a - t.b) / t.a


@define("2D²/(n²·nx·mx), and 0 if nx=n", "[0, 0.5]", "Breiman et al. 1984", aliases=("gini",))
def gini_index(t: Counts) -> Floats:
    """The fall in Y's impurity when baskets are split by X."""
    return np.where(t.mx == 0, 0, 2 * (t.D / t.n) ** 2 / (t.nx * t.mx))


@define(
    "−D/sqrt(n·nx·my)",
    "[−√n/2, √n)",
    "Lerman, Gras and Rostam 1981",
    undefined=_Y_EVERYWHERE,
    lower_is_better=True,
    aliases=("implicationIndex",),
)
def implication_index(t: Counts) -> Floats:
    """The standardised excess of counterexamples over chance."""
    return -t.D / np.sqrt(t.n * t.nx * t.my)


@define("sqrt(a/n)·(a/nx − ny/n)", "[−0.149, 0.385]", "Klösgen 1992")
def klosgen(t: Counts) -> Floats:
    """Added value weighted by support."""
    return np.sqrt(t.a / t.n) * added_value(t)


@define("(a + 1)/(nx + 2)", "(0, 1)", "Clark and Boswell 1991")
def laplace(t: Counts) -> Floats:
    """Confidence drawn towards one half when X is rare."""
    return (t.a + 1) / (t.nx + 2)


@define("(a − b)/ny", "(−n, 1]", "Azé and Kodratoff 2002", aliases=("leastContradiction",))
def least_contradiction(t: Counts) -> Floats:
    """Examples less counterexamples, as a share of the baskets with Y."""
    return (t.a - t.b) / t.ny


@define("1 − n·b/(nx·my)", "(−n, 1]", "Loevinger 1947", undefined=_Y_EVERYWHERE, aliases=("certainty",))
def loevinger(t: Counts) -> Floats:
    """Share of the counterexamples expected by chance that do not occur."""
    return 1 - t.n * t.b / (t.nx * t.my)


@define("a·my/(b·ny)", "[0, inf]", "Lallich and Teytaud 2004", undefined="null if ny=n; else inf if b=0")
def odds_multiplier(t: Counts) -> Floats:
    """The factor by which X multiplies the odds of Y."""
    return t.a * t.my / (t.b * t.ny)


@define("(D/n)·(3/(2·nx) + 2/my)", "(−3.5, 2)", "Kodratoff 2001", undefined=_Y_EVERYWHERE)
def putative_causal_dependency(t: Counts) -> Floats:
    """A weighted sum of the added values of the rule and its contrapositive."""
    return t.D / t.n * (1.5 / t.nx + 2 / t.my)


@define("a/b", "[0, inf]", "Sebag and Schoenauer 1988", undefined="inf if b=0", aliases=("sebag",))
def sebag_schoenauer(t: Counts) -> Floats:
    """Examples for each counterexample."""
    return t.a / t.b
