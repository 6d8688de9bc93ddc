"""Render a page, and the headers under which nothing but its own style and script can run."""

import base64
import hashlib
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from fastapi.responses import HTMLResponse

from ebops.monitor.decisions import MOST_CHARACTERS, in_words
from ebops_airflow.links import base_path
from ebops_airflow.ui.tables import Need, headline, look, particulars, status_in_words
from ebops_airflow.ui.urls import Urls

_OWN = files("ebops_airflow.ui") / "templates"
_STYLE = "".join(
    sheet.read_text("utf-8") for sheet in (files("ebops.report") / "templates" / "page.css", _OWN / "ui.css")
)
_SCRIPT = (_OWN / "frame.js").read_text("utf-8")


def page(name: str, status: int = 200, **values: Any) -> HTMLResponse:
    template = _environment().get_template(f"{name}.html.jinja")
    return HTMLResponse(template.render(urls=Urls(base_path()), **values), status, _headers())


@cache
def _headers() -> dict[str, str]:
    style, script = (base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in (_STYLE, _SCRIPT))
    return {
        "Content-Security-Policy": f"default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; "
        "form-action 'self'; frame-ancestors 'self'; base-uri 'none'",
        "Cache-Control": "no-store",
        "Referrer-Policy": "same-origin",  # with none at all, a form's Origin would be "null"
        "X-Content-Type-Options": "nosniff",
    }


@cache
def _environment() -> jinja2.Environment:
    loader = jinja2.PackageLoader("ebops_airflow.ui")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {one.__name__: one for one in (headline, look, particulars, status_in_words, in_words)}
    environment.filters |= {"counted": _counted, "moment": _moment}
    environment.globals |= {"style": _STYLE, "script": _SCRIPT, "Need": Need, "most_characters": MOST_CHARACTERS}
    return environment


def _counted(count: int, noun: str) -> str:
    """As in `ebops.wording`, which would bring pandas into the API server."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _moment(when: datetime) -> str:
    return f"{when.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
