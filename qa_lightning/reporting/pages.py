"""Self-contained HTML pages. The templates escape every value, and scripts set only text."""

import base64
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from qa_lightning.reporting import plots
from qa_lightning.reporting.tables import Best


class Report(NamedTuple):
    text: str  # for the terminal
    template: str
    values: dict[str, Any]
    # These two are by the end of their file's name. A drawing takes `narrow`, for a phone.
    tables: dict[str, str]
    drawings: Mapping[str, Callable[..., Figure]]

    def files(self, page: Path, subject: str, plot_format: str) -> dict[Path, str | bytes]:
        """The page, and the files beside it that it links to.

        Their names are ours, so they have two suffixes and keep clear of a user's.
        """
        beside: dict[str, str | bytes] = dict(self.tables)
        pictures = {}
        for name, draw in self.drawings.items():
            wide, narrow = (plots.drawn(draw(narrow=narrow)) for narrow in (False, True))
            pictures[name] = _embedded(wide), _embedded(narrow)
            in_file = wide if plot_format == "svg" else plots.drawn(draw(), plot_format)
            beside[f"{name}.{plot_format}"] = in_file
        # A device, such as /dev/stdout, has no place for files beside it.
        files = {page.with_suffix(f".{end}"): each for end, each in beside.items() if page.suffix}
        links = {path.name: quote(os.fsencode(path.name)) for path in files}

        loader = PackageLoader("qa_lightning.reporting")
        pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
        pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
        pages.tests["best"] = lambda cell: isinstance(cell, Best)
        template = pages.get_template(self.template)
        html = template.render(self.values, links=links, pictures=pictures, subject=subject)
        return {page: html, **files}


def subject_of(page: Path) -> str | None:
    """The `subject` that it was written with. None if it has none, or is not there."""
    if not page.is_file():
        return None
    with page.open("rb") as file:
        found = re.search(rb'<meta name="questions" content="(\w*)">', file.read(1000))
    return found[1].decode() if found else None


def _embedded(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
