"""Rules by support, confidence and lift. sift.js fills it with the rules that the table has found."""

from bokeh.models import ColorBar, ColumnDataSource, FixedTicker, LogColorMapper, NumeralTickFormatter
from bokeh.palettes import interp_palette
from markupsafe import Markup
from numpy.typing import NDArray

from rulesift.report.canvas import FONT, INK, MUTED, add_tips, add_zoom, embed, new_plot, percent_ticks

_LIFT_SHADES = interp_palette(["#e9c46a", "#9fc27a", "#43a892", "#22759a", "#3b3a8f"], 32)
_ROUND_STEPS = (1, 2, 5)


def rule_chart(supports: NDArray, lifts: NDArray, lift_name: str) -> Markup:
    """The axes and the colours suit rules with those figures."""
    is_wide = supports.max() / supports.min() > 8
    plot = new_plot(430, "Support", "Confidence", x_axis_type="log" if is_wide else "linear")
    plot.axis.formatter = percent_ticks()
    if is_wide:
        plot.xaxis.ticker = plot.xgrid.ticker = _round_ticks(range(-9, 1), supports)
    shades = LogColorMapper(palette=_LIFT_SHADES, low=1, high=max(lifts.max(), 2))
    size = 9 if len(lifts) < 200 else 6 if len(lifts) < 5000 else 4
    rules = ColumnDataSource({"x": [], "y": [], "lift": [], "tip": []}, name="rules")
    fill = {"field": "lift", "transform": shades}
    dots = plot.scatter("x", "y", size=size, fill_color=fill, fill_alpha=0.8, line_color=None, source=rules)
    picks = ColumnDataSource({"x": [], "y": []}, name="picks")
    plot.scatter("x", "y", size=size + 7, fill_color=None, line_color=INK, source=picks)
    scale = ColorBar(
        color_mapper=shades,
        ticker=_round_ticks(range(10), lifts),
        formatter=NumeralTickFormatter(format="0,0"),
        title=lift_name,
        title_text_font=FONT,
        title_text_font_style="normal",
        title_text_color=MUTED,
        major_label_text_font=FONT,
        background_fill_color=None,
        width=10,
    )
    plot.add_layout(scale, "right")
    add_tips(plot, dots)
    add_zoom(plot)
    return embed(plot)


def _round_ticks(powers: range, values: NDArray) -> FixedTicker:
    steps = _ROUND_STEPS if values.max() / values.min() < 1000 else _ROUND_STEPS[:1]
    return FixedTicker(ticks=[step * 10.0**power for power in powers for step in steps])
