"""Self-contained HTML pages. The templates escape every value, and scripts set only text."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from qa_lightning.reporting.tables import Best


class Report(NamedTuple):
    text: str  # for the terminal
    template: str
    values: dict[str, Any]
    tables: dict[str, str]  # by the end of the file's name
    figures: dict[str, Figure]

    def page(self, beside: Sequence[Path]) -> str:
        """It links to the files that are written `beside` it."""
        loader = PackageLoader("qa_lightning.reporting")
        pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
        pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
        pages.tests["best"] = lambda cell: isinstance(cell, Best)
        links = {path.name: quote(os.fsencode(path.name)) for path in beside}
        return pages.get_template(self.template).render(self.values, links=links)
