"""Templates and static files, and the headers that go with every answer."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from starlette.responses import HTMLResponse

from control_plane.console.painting import reveal
from control_plane.state.request import MAX_NOTE
from control_plane.text import counted, quote_path, visible

STATIC = Path(__file__).with_name("static")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _never_hidden(value: object) -> object:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    finalize=_never_hidden,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters.update(reveal=reveal, counted=counted, quote_path=quote_path, grouped="{:,}".format)
_templates.globals.update(MAX_NOTE=MAX_NOTE, NAMES_AT_FIRST=300, LONGEST_LIST=200)


def render(template: str, status: int = 200, /, **values: object) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(f"{template}.html").render(values), status)
