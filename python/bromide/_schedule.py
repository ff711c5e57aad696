"""Schedules that Bromide has chosen."""

import html
import os
from dataclasses import dataclass
from pathlib import PurePath

from . import _core


@dataclass(frozen=True, repr=False)
class Schedule:
    """It prints as directives, draws itself in a notebook, and can be given to `compile`."""

    text: str
    page: str  # HTML: the stage graph, with each kernel's predicted time and source

    def save(self, path: str | os.PathLike[str]) -> None:
        """The page if the name ends in `.html`, and otherwise the directives."""
        is_page = PurePath(path).suffix.lower() in (".html", ".htm")
        _core.write_file(path, self.page if is_page else self.text)

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        # A frame keeps the page's style and the notebook's apart. In one, a link within the page
        # must name the frame's own address.
        page = html.escape(self.page.replace('href="#', 'href="about:srcdoc#'))
        style = "width: 100%; height: 640px; border: 1px solid #8884; resize: vertical"
        return f'<iframe sandbox title="Schedule" style="{style}" srcdoc="{page}"></iframe>'
