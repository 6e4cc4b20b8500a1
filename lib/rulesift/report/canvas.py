"""What all charts share: colours, the bare plot, tooltips, and the way into a page."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from bokeh.embed import json_item
from bokeh.models import (
    BoxZoomTool,
    FactorRange,
    GlyphRenderer,
    HoverTool,
    NoOverlap,
    NumeralTickFormatter,
    PanTool,
    ResetTool,
    TapTool,
    ZoomInTool,
    ZoomOutTool,
)
from bokeh.plotting import figure
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from rulesift.report.formats import shorten

INK, MUTED, RULE = "#1c2733", "#5b6875", "#e3e8ec"
FONT = "Segoe UI, Helvetica Neue, Roboto, Arial, sans-serif"
_COLOURS = (
    *("#0f766e", "#d97706", "#3b6fd4", "#c2415d", "#7c5cc4", "#5f9627", "#0ea5c6", "#92562f"),
    *("#d65db1", "#64748b", "#b3a412", "#1e3a8a", "#ef6f4b", "#34b58a", "#7f1d4b", "#8ea6e8"),
)
_LABEL_WIDTH = 34


def colour(index: int) -> str:
    """The colour of a series or group, the same in every chart."""
    return _COLOURS[index % len(_COLOURS)]


def new_plot(height: int, x_label: str = "", y_label: str = "", **options: Any) -> figure:
    """An empty plot as wide as its place on the page."""
    plot = figure(
        height=height,
        sizing_mode="stretch_width",
        tools=[],
        toolbar_location=None,
        outline_line_color=None,
        background_fill_color=None,
        border_fill_color=None,
        min_border_right=24,
        min_border_top=10,
        x_axis_label=x_label or None,
        y_axis_label=y_label or None,
        **options,
    )
    for axis in plot.axis:
        axis.update(
            axis_line_color=RULE,
            major_tick_line_color=None,
            minor_tick_line_color=None,
            major_label_text_color=MUTED,
            major_label_text_font=FONT,
            major_label_text_font_size="12px",
            axis_label_text_color=MUTED,
            axis_label_text_font=FONT,
            axis_label_text_font_style="normal",
        )
    if not isinstance(plot.x_range, FactorRange):
        plot.xaxis.major_label_policy = NoOverlap()
    plot.grid.grid_line_color = RULE
    return plot


def percent_ticks() -> NumeralTickFormatter:
    return NumeralTickFormatter(format="0.[0000]%")


def axis_labels(names: Iterable[object]) -> list[str]:
    """Names short enough for an axis. Equal ones are told apart by spaces of no width."""
    seen: Counter[str] = Counter()
    labels = []
    for name in names:
        label = shorten(name, _LABEL_WIDTH)
        labels.append(label + "\u200b" * seen[label])
        seen[label] += 1
    return labels


def add_tips(plot: figure, *renderers: GlyphRenderer) -> None:
    """Show the column `tip`, as text, for the mark under the pointer, or for one that is tapped."""
    tip = '<div style="max-width: 340px; white-space: pre-line; overflow-wrap: anywhere">@tip</div>'
    plot.add_tools(
        HoverTool(renderers=list(renderers), tooltips=tip, visible=False, limit=3),
        TapTool(renderers=list(renderers), visible=False),
    )
    for renderer in renderers:
        renderer.nonselection_glyph = None


def add_zoom(plot: figure) -> None:
    """Dragging draws a box to zoom to. The wheel still scrolls the page."""
    box = BoxZoomTool()
    plot.add_tools(box, PanTool(), ZoomInTool(factor=0.4), ZoomOutTool(factor=0.4), ResetTool())
    plot.update(toolbar_location="above")
    plot.toolbar.update(logo=None, active_drag=box)


def embed(plot: figure, legend: Mapping[str, str] | None = None, min_width: int = 0) -> Markup:
    """The plot as HTML for charts.js to draw. The legend, of names and colours, wraps above it.

    With less room than `min_width`, it scrolls sideways.
    """
    key = Markup('<li><i style="background: {}"></i>{}</li>')
    keys = Markup("").join(key.format(shade, shorten(name, 60)) for name, shade in (legend or {}).items())
    item = htmlsafe_json_dumps(json_item(plot), ensure_ascii=False, separators=(",", ":"))
    return Markup(
        '<ul class="legend">{}</ul><div class="scroll">'
        '<div class="chart" style="min-height: {}px; min-width: {}px">'
        '<script type="application/json">{}</script></div></div>'
    ).format(keys, plot.height, min_width, item)
