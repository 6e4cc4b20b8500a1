"""Rules by support, confidence and lift."""

from collections.abc import Sequence

import numpy as np
from bokeh.models import FixedTicker
from markupsafe import Markup
from numpy.typing import NDArray

from rulesift.report import formats
from rulesift.report.canvas import INK, add_tips, embed, new_plot, percent_ticks
from rulesift.sifting.sifted import Rule

_LIFT_SHADES = np.array(["#e9c46a", "#9fc27a", "#43a892", "#22759a", "#3b3a8f"])


def rule_chart(rules: Sequence[Rule], n_ringed: int) -> Markup:
    """The first `n_ringed` rules get a ring."""
    support, confidence, lift = np.array([(rule.support, rule.confidence, rule.lift) for rule in rules]).T
    spread = support.max() / support.min()
    plot = new_plot(430, "Support", "Confidence", x_axis_type="log" if spread > 8 else "linear")
    plot.axis.formatter = percent_ticks()
    if spread > 8:
        steps = (1, 2, 5) if spread < 1000 else (1,)
        ticks = [step * 10.0**power for power in range(-6, 1) for step in steps]
        plot.xaxis.ticker = plot.xgrid.ticker = FixedTicker(ticks=ticks)
    shades, legend = _by_lift(lift)
    source = {"x": support, "y": confidence, "shade": shades.tolist(), "tip": [_tip(rule) for rule in rules]}
    size = 9 if len(rules) < 200 else 6
    dots = plot.scatter("x", "y", size=size, color="shade", alpha=0.8, line_color=None, source=source)
    plot.scatter(support[:n_ringed], confidence[:n_ringed], size=size + 7, fill_color=None, line_color=INK)
    add_tips(plot, dots)
    return embed(plot, legend)


def _by_lift(lift: NDArray) -> tuple[NDArray, dict[str, str]]:
    """A shade for each fifth of the rules, and the legend of those in use."""
    fifths = np.searchsorted(np.quantile(lift, [0.2, 0.4, 0.6, 0.8]), lift)
    legend = {}
    for fifth in np.unique(fifths):
        lifts = lift[fifths == fifth]
        ends = dict.fromkeys(formats.number(end) for end in (lifts.min(), lifts.max()))
        legend[f"lift {' to '.join(ends)}"] = _LIFT_SHADES[fifth]
    return _LIFT_SHADES[fifths], legend


def _tip(rule: Rule) -> str:
    left, right = (formats.shorten(" + ".join(side), 150) for side in (rule.antecedent, rule.consequent))
    return f"{left} → {right}\n{rule.n_both:,} of {rule.n_antecedent:,}; lift {formats.number(rule.lift)}"
