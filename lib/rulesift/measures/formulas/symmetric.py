"""Default measures that give X → Y and Y → X the same value."""

import numpy as np

from rulesift.measures.counts import Counts, Floats
from rulesift.measures.definition import define

_EITHER_EVERYWHERE = "null if nx=n or ny=n"


@define("(a + d)/n", "[0, 1]", "Kodratoff 2001", aliases=("casualSupport",))
def causal_support(t: Counts) -> Floats:
    """Share of baskets that hold both sides or neither."""
    return (t.a + t.d) / t.n


@define(
    "(a + d)·(nx·my + mx·ny) / ((b + c)·(nx·ny + mx·my))",
    "[0, inf]",
    "Aggarwal and Yu 1998",
    undefined="null if nx=ny=n; else inf if b=c=0",
    aliases=("collectiveStrength",),
)
def collective_strength(t: Counts) -> Floats:
    """The odds that the sides agree, over those odds by chance."""
    return (t.a + t.d) * (t.nx * t.my + t.mx * t.ny) / ((t.b + t.c) * (t.nx * t.ny + t.mx * t.my))


@define("a/sqrt(nx·ny)", "[0, 1]", "Ochiai 1957")
def cosine(t: Counts) -> Floats:
    """Geometric mean of the confidences in both directions."""
    return np.sqrt(t.a * t.a / (t.nx * t.ny))


@define("2a/(nx + ny)", "[0, 1]", "van Rijsbergen 1979")
def f_measure(t: Counts) -> Floats:
    """Harmonic mean of the confidences in both directions."""
    return 2 * t.a / (t.nx + t.ny)


@define("a/(a + b + c)", "[0, 1]", "Jaccard 1901")
def jaccard(t: Counts) -> Floats:
    """Share of baskets holding either side that hold both."""
    return t.a / (t.nx + t.c)


@define("2D/(nx·my + mx·ny)", "[−1, 1]", "Cohen 1960", undefined="null if nx=ny=n")
def kappa(t: Counts) -> Floats:
    """Agreement of the two sides beyond chance."""
    return 2 * t.D / (t.nx * t.my + t.mx * t.ny)


@define("D/sqrt(n·nx·ny)", "[−√n/2, √n)", "Lerman 1981")
def lerman(t: Counts) -> Floats:
    """The standardised excess of examples over chance."""
    return t.D / np.sqrt(t.n * (t.nx * t.ny))


@define("n·a/(nx·ny)", "[0, n]", "Brin et al. 1997")
def lift(t: Counts) -> Floats:
    """Examples seen over those expected by chance."""
    return t.n * t.a / (t.nx * t.ny)


@define(
    "a·d/(b·c)",
    "[0, inf]",
    "Mosteller 1968",
    undefined=f"{_EITHER_EVERYWHERE}; else inf if b·c=0",
    aliases=("oddsRatio",),
)
def odds_ratio(t: Counts) -> Floats:
    """The odds of Y with X over its odds without."""
    return t.a * t.d / (t.b * t.c)


@define("D/sqrt(nx·ny·mx·my)", "[−1, 1]", "Yule 1912", undefined=_EITHER_EVERYWHERE)
def phi(t: Counts) -> Floats:
    """Pearson's correlation of the two sides."""
    return t.D / np.sqrt((t.nx * t.mx) * (t.ny * t.my))


@define("D/n", "[−n/4, n/4]", "Piatetsky-Shapiro 1991", recalled=True)
def rule_interest(t: Counts) -> Floats:
    """Examples seen less those expected by chance."""
    return t.D / t.n


@define("a/n", "[0, 1]", "Agrawal, Imieliński and Swami 1993")
def support(t: Counts) -> Floats:
    """Share of baskets that hold both sides."""
    return t.a / t.n


@define("D/(a·d + b·c)", "[−1, 1]", "Yule 1900", undefined=_EITHER_EVERYWHERE, aliases=("yuleQ",))
def yule_q(t: Counts) -> Floats:
    """The odds ratio, mapped to [−1, 1]."""
    return t.D / (t.a * t.d + t.b * t.c)


@define(
    "(sqrt(a·d) − sqrt(b·c))/(sqrt(a·d) + sqrt(b·c))",
    "[−1, 1]",
    "Yule 1912",
    undefined=_EITHER_EVERYWHERE,
    aliases=("yuleY",),
)
def yule_y(t: Counts) -> Floats:
    """The root of the odds ratio, mapped to [−1, 1]."""
    agreeing, differing = t.a * t.d, t.b * t.c
    return t.D / (agreeing + differing + 2 * np.sqrt(agreeing * differing))
