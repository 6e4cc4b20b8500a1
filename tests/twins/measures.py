"""The further measures and the tails in exact fractions, one table at a time."""

import math
from fractions import Fraction


def binomial_from(k, trials, rate):
    """P(K >= k)."""
    rate = Fraction(rate)
    return sum(math.comb(trials, j) * rate**j * (1 - rate) ** (trials - j) for j in range(k, trials + 1))


def hypergeometric_from(k, draws, marked, n):
    """P(K >= k)."""
    ways = sum(math.comb(marked, j) * math.comb(n - marked, draws - j) for j in range(k, draws + 1))
    return Fraction(ways, math.comb(n, draws))


def ratio(top, bottom):
    if bottom == 0:
        return math.nan if top == 0 else math.copysign(math.inf, top)
    return Fraction(top) / bottom


def further(n, nx, ny, a, s, t, level):
    b, c, mx, my = nx - a, ny - a, n - nx, n - ny
    d = my - b
    D = a * d - b * c
    lift = ratio(n * a, nx * ny)
    chi_squared = ratio(n * D * D, nx * ny * mx * my)
    quantile = next(k for k in range(n + 1) if 1 - hypergeometric_from(k + 1, nx, ny, n) >= level)
    upper = ratio(n, max(nx, ny))
    lower = max(
        ratio(n * max(nx + ny - n, 1), nx * ny), 4 * s / (1 + s) ** 2, s * n * n / (nx * ny), t * n / ny
    )
    return {
        "coverage": ratio(nx, n),
        "rhsSupport": ratio(ny, n),
        "leverage": ratio(D, n * n),
        "chiSquared": chi_squared,
        "chi_squared_p_value": math.erfc(math.sqrt(chi_squared / 2)),
        "doc": ratio(a, nx) - ratio(c, mx),
        "fishersExactTest": hypergeometric_from(a, nx, ny, n),
        "hyperConfidence": 1 - hypergeometric_from(a, nx, ny, n),
        "hyperLift": ratio(a, quantile),
        "imbalance": ratio(abs(nx - ny), a + b + c),
        "importance": math.log10(ratio(a + 1, nx + 2) / ratio(c + 1, mx + 2)),
        "kulczynski": (ratio(a, nx) + ratio(a, ny)) / 2,
        "lambda": ratio(max(a, b) + max(c, d) - max(ny, my), min(ny, my)),
        "maxconfidence": ratio(a, min(nx, ny)),
        "ralambondrainy": ratio(b, n),
        "relativeRisk": ratio(a * mx, nx * c),
        "RLD": ratio(D, D + n * min(b, c)) if D > 0 else ratio(D, D - n * min(a, d)),
        "rulePowerFactor": ratio(a * a, n * nx),
        "varyingLiaison": lift - 1,
        "stdLift": 1 if lift == lower == upper else ratio(lift - lower, upper - lower),
        "zhangs_metric": 0 if D == max(a * mx, c * nx) == 0 else ratio(D, max(a * mx, c * nx)),
    }
