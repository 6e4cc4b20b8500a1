"""The charts that any report can use. Each returns HTML for the `figure` macro.

`share=True` means that the values are fractions, to be shown as percentages.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from bokeh.models import (
    ColorBar,
    ColumnDataSource,
    FactorRange,
    FixedTicker,
    LinearColorMapper,
    LogColorMapper,
    NumeralTickFormatter,
    Span,
)
from bokeh.palettes import interp_palette
from bokeh.plotting import figure
from markupsafe import Markup
from numpy.typing import ArrayLike, NDArray

from rulesift.report import formats
from rulesift.report.canvas import (
    FONT,
    INK,
    MUTED,
    add_tips,
    add_zoom,
    axis_labels,
    colour,
    embed,
    new_plot,
    percent_ticks,
)

_AXIS_HEIGHT = 64
_RISING = ("#f4f9f8", "#7cc4b8", "#0b5d57")
_DIVERGING = ("#b45309", "#f0c08a", "#fafafa", "#7cc4b8", "#0b5d57")
_LIFT_SHADES = interp_palette(["#e9c46a", "#9fc27a", "#43a892", "#22759a", "#3b3a8f"], 32)
_ROUND_STEPS = (1, 2, 5)


def bars(
    labels: Sequence[object],
    series: Mapping[str, ArrayLike],
    value_label: str,
    *,
    share: bool = False,
    colours: Sequence[str] | None = None,
) -> Markup:
    """Horizontal bars: a row for each label, a bar for each series. `colours` are by row, for one series."""
    plot = _plot_of_rows(labels, (6 if len(labels) > 20 else 12) + 12 * len(series), value_label, share)
    plot.x_range.range_padding = 0.04
    thickness = 0.76 / len(series)
    for index, (name, values) in enumerate(series.items()):
        values = np.asarray(values, float)
        shift = thickness * ((len(series) - 1) / 2 - index)
        tips = [
            f"{formats.shorten(label)}\n{formats.shorten(name)}: {_shown(value, share)}"
            for label, value in zip(labels, values, strict=True)
        ]
        shades = list(colours or [colour(index)] * len(labels))
        source = {"y": _row_centres(len(labels)) + shift, "value": values, "tip": tips, "shade": shades}
        add_tips(plot, plot.hbar("y", thickness, "value", color="shade", line_color=None, source=source))
    return embed(plot, _legend(list(series)))


def strips(groups: Mapping[str, ArrayLike], value_label: str, *, share: bool = False) -> Markup:
    """A row for each group: a dot for each value, over a box of the quartiles with a stroke at the median."""
    plot = _plot_of_rows(list(groups), 44, value_label, share)
    # For values that are all the same.
    plot.x_range.default_span = 0.02
    centres = _row_centres(len(groups))
    for index, (values, y) in enumerate(zip(groups.values(), centres, strict=True)):
        values = np.asarray(values, float)
        values = values[np.isfinite(values)]
        if len(values) == 0:
            continue
        low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
        plot.hbar([y], 0.6, [high], [low], color=colour(index), fill_alpha=0.15, line_alpha=0.5)
        plot.line([median, median], [y - 0.3, y + 0.3], color=INK, line_width=2)
        # Steps of the golden ratio spread the dots evenly, and the same way every time.
        spread = (np.arange(len(values)) * 0.618034 + 0.5) % 1 - 0.5
        source = {"x": values, "y": y + 0.44 * spread, "tip": [_shown(value, share) for value in values]}
        add_tips(plot, plot.scatter("x", "y", size=6, color=colour(index), alpha=0.7, source=source))
    return embed(plot)


def lines(
    series: Mapping[str, tuple[ArrayLike, ArrayLike]],
    x_label: str,
    y_label: str,
    *,
    share: bool = False,
    x_share: bool = False,
    notes: Mapping[str, Sequence[str]] | None = None,
    mark_x: float | None = None,
    height: int = 280,
) -> Markup:
    """A line for each series of (x values, y values). `notes` end the tips; `mark_x` draws an upright."""
    plot = new_plot(height, x_label, y_label)
    if share:
        plot.yaxis.formatter = percent_ticks()
    if x_share:
        plot.xaxis.formatter = percent_ticks()
    for index, (name, points) in enumerate(series.items()):
        xs, ys = (np.asarray(values, float) for values in points)
        tips = [
            f"{formats.shorten(name)}\n{x_label}: {formats.percent(x) if x_share else f'{x:g}'}\n"
            f"{y_label}: {_shown(y, share)}"
            for x, y in zip(xs, ys, strict=True)
        ]
        if notes:
            tips = [f"{tip}\n{note}" for tip, note in zip(tips, notes[name], strict=True)]
        plot.line(xs, ys, color=colour(index), line_width=2)
        source = {"x": xs, "y": ys, "tip": tips}
        add_tips(plot, plot.scatter("x", "y", size=6, color=colour(index), source=source))
    if mark_x is not None:
        plot.add_layout(Span(location=mark_x, dimension="height", line_color=MUTED, line_dash="dashed"))
    return embed(plot, _legend(list(series)))


def scatter(
    series: Mapping[str, tuple[ArrayLike, ArrayLike, Sequence[str]]],
    x_label: str,
    y_label: str,
    *,
    share: bool = False,
    height: int = 380,
) -> Markup:
    """Dots for each series of (x values, y values, tooltips). `share` applies to both axes."""
    plot = new_plot(height, x_label, y_label)
    if share:
        plot.axis.formatter = percent_ticks()
    for index, (xs, ys, tips) in enumerate(series.values()):
        source = {"x": np.asarray(xs, float), "y": np.asarray(ys, float), "tip": list(tips)}
        add_tips(plot, plot.scatter("x", "y", size=7, color=colour(index), alpha=0.65, source=source))
    add_zoom(plot)
    return embed(plot, _legend(list(series)))


def heat_map(
    rows: Sequence[object],
    columns: Sequence[object],
    values: ArrayLike,
    *,
    x_label: str = "",
    y_label: str = "",
    signed: bool = False,
    texts: Sequence[Sequence[str]] | None = None,
    blocks: Sequence[int] = (),
) -> Markup:
    """A grid shaded from 0 to the largest value, or from -1 to 1 when `signed`.

    `texts` are written in the cells. `blocks` are the sizes of squares to outline along the diagonal.
    """
    cells = np.asarray(values, float).reshape(len(rows), len(columns))
    across, down = axis_labels(columns), axis_labels(rows)
    plot = new_plot(
        (17 if texts is None else 38) * len(rows) + 6 * max(map(len, across), default=0) + _AXIS_HEIGHT,
        x_label,
        y_label,
        x_range=FactorRange(factors=across),
        y_range=FactorRange(factors=down[::-1]),
    )
    plot.grid.visible = False
    if len(columns) * max(map(len, across), default=0) > 30:
        plot.xaxis.major_label_orientation = "vertical"
    high = 1 if signed else float(np.nanmax(cells, initial=0)) or 1
    palette = interp_palette(_DIVERGING if signed else _RISING, 65)
    shades = LinearColorMapper(palette=palette, low=-1 if signed else 0, high=high, nan_color="#e3e8ec")
    written = [text for row in texts or () for text in row] or [formats.number(cell) for cell in cells.flat]
    places = [(row, column) for row in down for column in across]
    source = {
        "x": [column for _, column in places],
        "y": [row for row, _ in places],
        "value": cells.ravel(),
        "tip": [f"{row}, {column}: {text}" for (row, column), text in zip(places, written, strict=True)],
    }
    fill = {"field": "value", "transform": shades}
    add_tips(plot, plot.rect("x", "y", 1, 1, fill_color=fill, line_color="white", source=source))
    if texts is None:
        plot.add_layout(
            ColorBar(color_mapper=shades, width=10, major_label_text_font=FONT, background_fill_color=None),
            "right",
        )
    else:
        inks = ["white" if abs(cell) > 0.62 * high else INK for cell in cells.flat]
        style = {"anchor": "center", "text_font": {"value": FONT}, "text_font_size": "12px"}
        plot.text(source["x"], source["y"], written, text_color=inks, **style)
    ends = np.cumsum(blocks)
    starts = ends - blocks
    plot.quad(starts, ends, len(rows) - starts, len(rows) - ends, fill_color=None, line_color=INK)
    margins = 7 * max(map(len, down), default=0) + (120 if texts is None else 60)
    return embed(plot, min_width=margins + (15 if texts is None else 44) * len(columns))


def _plot_of_rows(labels: Sequence[object], row_height: int, value_label: str, share: bool) -> figure:
    rows = FactorRange(factors=axis_labels(labels)[::-1])
    plot = new_plot(row_height * len(labels) + _AXIS_HEIGHT, value_label, y_range=rows)
    plot.ygrid.visible = False
    plot.xaxis.formatter = percent_ticks() if share else NumeralTickFormatter(format="0,0.[000000]")
    return plot


def _row_centres(n_rows: int) -> np.ndarray:
    return n_rows - 0.5 - np.arange(n_rows)


def _legend(names: Sequence[str]) -> dict[str, str]:
    return {name: colour(index) for index, name in enumerate(names)} if len(names) > 1 else {}


def _shown(value: float, share: bool) -> str:
    if share:
        return formats.percent(value)
    return formats.count(value) if float(value).is_integer() else formats.number(value)


def rule_chart(supports: NDArray, lifts: NDArray, lift_name: str) -> Markup:
    """The axes and the colours suit rules with those figures."""
    is_wide = supports.max() / supports.min() > 8
    plot = new_plot(430, "Support", "Confidence", x_axis_type="log" if is_wide else "linear")
    plot.axis.formatter = percent_ticks()
    plot.y_range.update(bounds=(0, 1.05), default_span=0.1)
    plot.x_range.update(bounds=(supports.min() / 4, 1.05), default_span=supports.min())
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
