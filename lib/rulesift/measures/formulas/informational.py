"""Default measures built from probabilities of chance and from entropies."""

import numpy as np

from rulesift.measures.counts import Certainty, Counts, Floats, entropy, weighted_log
from rulesift.measures.definition import define
from rulesift.measures.tails import binomial_log_tails


@define("P(A < a)", "[0, 1)", "Gras 1979", aliases=("hyperConfidence", "ii"), recalled=True)
def implication_intensity(t: Counts) -> Floats:
    """The probability that chance would give more counterexamples."""
    return t.chance_tails[0]


@define("sqrt(P(A < a)·sqrt((1 − G(a,nx))·(1 − G(d,my))))", "[0, 1]", "Gras et al. 2001", recalled=True)
def eii(t: Counts) -> Floats:
    """Implication intensity, weighted by how sure the rule and its contrapositive are."""
    rule, contrapositive = t.certainties
    return np.sqrt(implication_intensity(t) * np.sqrt(rule.sureness * contrapositive.sureness))


@define(
    "sqrt(P(A < a)·((1 − G(a,nx)²)·(1 − G(d,my)²))^(1/4))", "[0, 1]", "Blanchard et al. 2003", recalled=True
)
def eii2(t: Counts) -> Floats:
    """Entropic implication intensity that is more tolerant of the first counterexamples."""
    rule, contrapositive = (certainty.sureness for certainty in t.certainties)
    inclusion = np.sqrt(np.sqrt(rule * (2 - rule) * contrapositive * (2 - contrapositive)))
    return np.sqrt(implication_intensity(t) * inclusion)


@define("P(K > b), K binomial(nx, 1/2)", "[0, 1)", "Blanchard et al. 2005", recalled=True)
def ipee(t: Counts) -> Floats:
    """The probability that tossing a coin would give more counterexamples."""
    return np.exp(binomial_log_tails(t.a, t.nx, np.full_like(t.a, 0.5))[0])


@define(
    "(a/n)·log2(n·a/(nx·ny)) + (b/n)·log2(n·b/(nx·my))",
    "[0, 0.531)",
    "Smyth and Goodman 1992",
    aliases=("jMeasure",),
)
def j_measure(t: Counts) -> Floats:
    """The information that X's presence gives about Y."""
    return (weighted_log(t.a, t.D / (t.nx * t.ny)) + weighted_log(t.b, -t.D / (t.nx * t.my))) / t.n


@define(
    "I/min(H(nx/n), H(ny/n)), where I sums (cell/n)·log2(n·cell/(row·column)) over the four cells",
    "[0, 1]",
    "Tan, Kumar and Srivastava 2004",
    undefined="null if nx=n or ny=n",
    aliases=("mutualInformation",),
    recalled=True,
)
def mutual_information(t: Counts) -> Floats:
    """Share of the less varied side's entropy that the other side explains."""
    absence = (weighted_log(t.c, -t.D / (t.mx * t.ny)) + weighted_log(t.d, t.D / (t.mx * t.my))) / t.n
    return (j_measure(t) + absence) / np.minimum(entropy(t.nx, t.n), entropy(t.ny, t.n))


@define(
    "sqrt(T1·T2) if both are positive, else 0; T1 = 1 − G(a,nx)/G(ny,n), T2 = 1 − G(d,my)/G(mx,n)",
    "[0, 1]",
    "Blanchard et al. 2004",
    undefined="null if ny=n",
    recalled=True,
)
def tic(t: Counts) -> Floats:
    """Geometric mean of the doubt that the rule and its contrapositive remove."""
    priors = Certainty.of(t.ny, t.n), Certainty.of(t.mx, t.n)
    rule, contrapositive = map(Certainty.gain_over, t.certainties, priors)
    both_inform = (t.D > 0) & (rule > 0) & (contrapositive > 0)
    return np.where(t.my == 0, np.nan, np.where(both_inform, np.sqrt(rule * contrapositive), 0))
