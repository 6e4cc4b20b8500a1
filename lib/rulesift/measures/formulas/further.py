"""Measures that users know from arules and mlxtend. They are computed on request."""

import math

import numpy as np

from rulesift.measures.counts import Counts, Floats
from rulesift.measures.definition import define
from rulesift.measures.formulas.directed import confidence, laplace
from rulesift.measures.formulas.symmetric import lift, phi
from rulesift.measures.tails import hypergeometric_quantile

_EITHER_EVERYWHERE = "null if nx=n or ny=n"
_NO_SUB_RULE = "null if there is no such rule"


@define("nx/n", "(0, 1]", "arules", aliases=("antecedent support", "lhsSupport"))
def coverage(t: Counts) -> Floats:
    """Share of baskets that hold X."""
    return t.nx / t.n


@define("ny/n", "(0, 1]", "arules", aliases=("rhsSupport", "consequent support"))
def rhs_support(t: Counts) -> Floats:
    """Share of baskets that hold Y."""
    return t.ny / t.n


@define("D/n²", "[−0.25, 0.25]", "Piatetsky-Shapiro 1991")
def leverage(t: Counts) -> Floats:
    """Support less the support expected by chance."""
    return t.D / (t.n * t.n)


@define("n·D²/(nx·ny·mx·my)", "[0, n]", "Pearson 1900", undefined=_EITHER_EVERYWHERE, aliases=("chiSquared",))
def chi_squared(t: Counts) -> Floats:
    """The test statistic of independence, with no Yates correction."""
    return t.n * phi(t) ** 2


@define(
    "P(χ² ≥ chi_squared), one degree of freedom",
    "[0, 1]",
    "Pearson 1900",
    undefined=_EITHER_EVERYWHERE,
    lower_is_better=True,
)
def chi_squared_p_value(t: Counts) -> Floats:
    """The p-value of that test."""
    return np.vectorize(math.erfc, otypes=[np.float64])(np.sqrt(chi_squared(t) / 2))


@define("a/nx − c/mx", "[−1, 1]", "Hofmann and Wilhelm 2001", undefined="null if nx=n")
def doc(t: Counts) -> Floats:
    """Difference of confidence: the rate of Y with X less its rate without."""
    return t.D / (t.nx * t.mx)


@define("P(A ≥ a)", "(0, 1]", "Fisher 1935", lower_is_better=True, aliases=("fishersExactTest",))
def fishers_exact_test(t: Counts) -> Floats:
    """The one-sided p-value of independence."""
    return t.chance_tails[1]


@define(
    "a/(the `level` quantile of A)",
    "[0, inf]",
    "Hahsler and Hornik 2007",
    undefined="inf if the quantile is 0, or null if a=0 too",
    aliases=("hyperLift",),
    needs="parameters",
)
def hyper_lift(t: Counts) -> Floats:
    """Examples seen over the most that chance is likely to give."""
    return t.a / hypergeometric_quantile(t.parameters.level, t.nx, t.ny, t.n)


@define("abs(nx − ny)/(a + b + c)", "[0, 1)", "Wu, Chen and Han 2010")
def imbalance(t: Counts) -> Floats:
    """How unequal the two sides are in frequency."""
    return np.abs(t.nx - t.ny) / (t.nx + t.c)


@define("log10(((a + 1)/(nx + 2)) / ((c + 1)/(mx + 2)))", "(−inf, inf)", "arules")
def importance(t: Counts) -> Floats:
    """The logarithm of a smoothed relative risk."""
    return np.log10(laplace(t) * (t.mx + 2) / (t.c + 1))


@define("(a/nx + a/ny)/2", "[0, 1]", "Kulczyński 1927")
def kulczynski(t: Counts) -> Floats:
    """Mean of the confidences in both directions."""
    return (t.a / t.nx + t.a / t.ny) / 2


@define(
    "(max(a,b) + max(c,d) − max(ny,my))/min(ny,my)",
    "[0, 1]",
    "Goodman and Kruskal 1954",
    undefined="null if ny=n",
)
def lambda_(t: Counts) -> Floats:
    """Share of the errors in guessing Y that knowing X avoids."""
    return (np.maximum(t.a, t.b) + np.maximum(t.c, t.d) - np.maximum(t.ny, t.my)) / np.minimum(t.ny, t.my)


@define("a/min(nx, ny)", "[0, 1]", "Wu, Chen and Han 2010", aliases=("maxconfidence",))
def max_confidence(t: Counts) -> Floats:
    """The larger of the confidences in both directions."""
    return t.a / np.minimum(t.nx, t.ny)


@define("b/n", "[0, 1)", "Ralambondrainy 1991", lower_is_better=True)
def ralambondrainy(t: Counts) -> Floats:
    """Share of baskets that are counterexamples."""
    return t.b / t.n


@define(
    "(a/nx)/(c/mx)",
    "[0, inf]",
    "Cornfield 1951",
    undefined="null if nx=n; else inf if c=0",
    aliases=("relativeRisk",),
)
def relative_risk(t: Counts) -> Floats:
    """The rate of Y with X over its rate without."""
    return t.a * t.mx / (t.nx * t.c)


@define(
    "D/(D + n·min(b,c)) if D>0, else D/(D − n·min(a,d))",
    "[0, 1]",
    "Kenett and Salini 2008",
    undefined=_EITHER_EVERYWHERE,
    aliases=("RLD",),
)
def rld(t: Counts) -> Floats:
    """Relative linkage disequilibrium: D as a share of the most that the margins allow."""
    return t.D / (t.D + t.n * np.where(t.D > 0, np.minimum(t.b, t.c), -np.minimum(t.a, t.d)))


@define("a²/(n·nx)", "[0, 1]", "Ochin, Kumar and Joshi 2016", aliases=("rulePowerFactor",))
def rule_power_factor(t: Counts) -> Floats:
    """Support times confidence."""
    return t.a * t.a / (t.n * t.nx)


@define("lift − 1", "[−1, n)", "Bernard and Charron 1996", aliases=("varyingLiaison",))
def varying_liaison(t: Counts) -> Floats:
    """Lift, counted from independence."""
    return t.D / (t.nx * t.ny)


@define(
    "(lift − L)/(U − L), and 1 for 0/0; U = n/max(nx,ny), and L is the largest of "
    "n·max(nx + ny − n, 1)/(nx·ny), 4s/(1 + s)², s·n²/(nx·ny) and t·n/ny",
    "[0, 1]",
    "McNicholas, Murphy and O'Regan 2008",
    aliases=("stdLift",),
    needs="parameters",
)
def std_lift(t: Counts) -> Floats:
    """Lift within the range that the margins, minimum support s and minimum confidence t leave it."""
    s, expected = t.parameters.min_support, t.nx * t.ny / t.n
    # Each bound is a count of baskets here. Thresholds are rounded, so that 0.28 of 25 is exactly 7.
    minima = [np.round(s * t.n, 6), np.round(t.parameters.min_confidence * t.nx, 6)]
    least = np.max([np.maximum(t.nx + t.ny - t.n, 1), 4 * s / (1 + s) ** 2 * expected, *minima], axis=0)
    most = np.minimum(t.nx, t.ny)
    return np.where((t.a == least) & (most == least), 1, (t.a - least) / (most - least))


@define("D/max(a·mx, c·nx), and 0 for 0/0", "[−1, 1]", "Zhang 2000", aliases=("zhang",))
def zhangs_metric(t: Counts) -> Floats:
    """Association or dissociation, as a share of the most that is possible."""
    return np.where(t.D == 0, 0, t.D / np.maximum(t.a * t.mx, t.c * t.nx))


@define("confidence − B", "(−1, 1)", "Bayardo et al. 2000", undefined=_NO_SUB_RULE, needs="sub-rules")
def improvement(t: Counts) -> Floats:
    """Confidence gained over the best rule with the same Y and a proper subset of X."""
    return confidence(t) - t.sub_rule_confidence


@define("confidence/B", "[0, inf]", "Balcázar 2013", undefined=_NO_SUB_RULE, needs="sub-rules")
def boost(t: Counts) -> Floats:
    """Confidence over that of the best rule with the same Y and a proper subset of X."""
    return confidence(t) / t.sub_rule_confidence


@define("lift/(B·n/ny)", "[0, inf]", "arules", undefined=_NO_SUB_RULE, aliases=("LIC",), needs="sub-rules")
def lic(t: Counts) -> Floats:
    """Lift increase: lift over that of the best rule with the same Y and a proper subset of X."""
    return lift(t) / (t.sub_rule_confidence * t.n / t.ny)
