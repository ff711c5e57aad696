"""Timelines of calls."""

import contextlib
import os
from collections.abc import Iterator

from . import _core


@contextlib.contextmanager
def trace(path: str | os.PathLike[str]) -> Iterator[None]:
    """Writes a timeline of the calls within the block, as JSON that Perfetto opens."""
    _core.start_trace()
    try:
        yield
    finally:
        _core.write_file(path, _core.finish_trace())
