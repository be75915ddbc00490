"""Self-contained HTML pages. The templates escape every value, and scripts set only text."""

from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure


class Report(NamedTuple):
    text: str  # for the terminal
    page: str
    tables: dict[str, str]  # by the end of the file's name
    figures: dict[str, Figure]


def render(template: str, **values: Any) -> str:
    loader = PackageLoader("qa_lightning.reporting")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return pages.get_template(template).render(values)
