"""What a cell and a line of text mean."""

import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from mpiclust.data.formats.text.lines import tidied

MISSING = ("", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N")
LONGEST_ROW = 2**26
"""In bytes."""

_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)", re.IGNORECASE)
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_MINUS = "\N{MINUS SIGN}"
_LIKE_A_NUMBER = re.compile(
    rf"[-+({_MINUS}$€£ ]*(\d+([,.'{_SPACES}]\d\d\d)*([.,]\d*)?|[.,]\d+)([ed][-+]?\d+)?[-)%$€£ ]*"
    r"|[-+]?inf",
    re.IGNORECASE,
)


class Record(NamedTuple):
    line: int
    cells: list[str]

    @property
    def has_number(self) -> bool:
        return any(map(looks_numeric, self.cells))


def looks_numeric(cell: str) -> bool:
    """Wider than `number_in`, so that a column of odd numbers is refused and not left out."""
    return _LIKE_A_NUMBER.fullmatch(cell) is not None


def number_in(cell: str, decimal: str, thousands: str | None) -> float | None:
    """NaN for a missing value, and None for text."""
    if cell in MISSING:
        return float("nan")
    if thousands:
        marks = _SPACES if thousands == " " else thousands
        cell = re.sub(rf"(?<=\d)[{marks}](?=\d\d\d(?!\d))", "", cell)
    if decimal == ",":
        if "." in cell:
            return None
        cell = cell.replace(",", ".")
    cell = cell.replace(_MINUS, "-")
    return float(cell) if _NUMBER.fullmatch(cell) else None


def records_in(text: bytes, separator: str, first_line: int) -> Iterator[Record]:
    """The rows that Arrow finds in the text, with their line numbers. Far slower than Arrow."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))
    lines = io.StringIO(tidied(text, separator).decode(errors="replace"), newline=None)
    reader = csv.reader(lines, delimiter=separator)
    line = first_line
    for cells in reader:
        if cells:
            yield Record(line, [cell.strip() for cell in cells])
        line = first_line + reader.line_num
