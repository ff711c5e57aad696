"""Sharing tuning records."""

import os
from dataclasses import dataclass

from . import _core


@dataclass(frozen=True)
class ImportedRecords:
    added: int
    known: int
    problems: list[str]  # one for each line that is no record


def export_records(database: str | os.PathLike[str] = "", *, winners_only: bool = False) -> str:
    """The tuning database as JSON Lines, with no host or user name."""
    return "".join(f"{line}\n" for line in _core.export_records(database, winners_only))


def import_records(lines: str, database: str | os.PathLike[str] = "") -> ImportedRecords:
    """Records that are there already stay as they are."""
    return ImportedRecords(*_core.import_records(database, lines))
