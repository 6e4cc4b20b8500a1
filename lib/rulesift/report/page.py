"""The page that every report is built on: one file, which asks the network for nothing."""

from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from bokeh.resources import Resources
from markupsafe import Markup

from rulesift import __version__
from rulesift.report import cells
from rulesift.report.cells import packed_table
from rulesift.report.formats import FILTERS

MAX_BYTES = 4_900_000


def render_page(template_name: str, **context: Any) -> str:
    """Fill a template that extends base.html. Every value is escaped, and a misspelt name is an error."""
    return _environment().get_template(template_name).render(**context)


def _template_text(name: str) -> str:
    # Unlike a path, a resource can also be read from the archive that `--py-files` ships.
    return files("rulesift.report").joinpath("templates").joinpath(name).read_text(encoding="utf-8")


def _chart_library() -> Markup:
    return Markup("\n".join(Resources(mode="inline", components=["bokeh"], log_level="warn").js_raw))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_template_text),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(FILTERS)
    environment.globals.update(
        version=__version__,
        cells=cells,
        packed_table=packed_table,
        chart_library=_chart_library,
        inlined=lambda name: Markup(_template_text(name)),
    )
    return environment
