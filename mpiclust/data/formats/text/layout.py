"""Finding the separator, the header and the numeric columns from the first lines of a text.

A wrong guess must not pass in silence. So a line is skipped only if it lies above the header,
and whatever may be a row is left to the parser, which refuses it if it is none.
"""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import compress, islice, takewhile

import numpy as np

from mpiclust.data.formats.table import Field
from mpiclust.data.formats.text.cells import MISSING, Record, looks_numeric, records_in
from mpiclust.errors import InputError
from mpiclust.params.files import ReadParams

_SEPARATORS = "\t;|,"
_DECIMAL_COMMA = re.compile(r"(?![-+]?[1-9]\d{0,2},\d{3}$)[-+]?[\d.]*,\d+([eE][-+]?\d+)?")
"""1,234 proves nothing."""
_THOUSANDS_POINT = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str
    first_line: int | None
    """Where the rows begin, counted from 1. None if there is none yet."""
    fields: list[Field]
    unfilled: list[int]
    """Columns that are left out because their first cells are empty."""


def find_layout(name: str, head: bytes, params: ReadParams) -> Layout:
    """`head` is whole lines, of which `params.skip` are gone."""
    line = 1 + (params.skip or 0)
    separator = params.separator
    if declared := re.match(rb'"?sep=([ -~\t])"?\s*?\n', head):  # Excel's own hint
        separator, head, line = separator or declared[1].decode(), head[declared.end() :], line + 1
    separator = separator or _likeliest_separator(head, params)
    comments, records = _comments_and_records(head, separator, line)
    header, rows = _header_and_rows(name, records, params.header)
    if not rows:
        return Layout(separator, ".", None, [], [])
    width = _usual_width(rows)
    columns = _columns(rows, width)
    if header is None and comments and params.header is None:
        header = _header_in_comment(comments[-1], width)
    names = header.cells if header else []
    if header and (any(names[width:]) or any(map(any, columns[len(names) :]))):
        raise InputError(
            f"{name}: line {header.line} has {len(names)} field(s), but the rows have {width}; "
            f"pass --skip {header.line} if it is a title, --separator if {separator!r} is not "
            "the separator, or --decimal , for decimal commas"
        )
    names = (names + [""] * width)[:width]
    used = [_is_numeric(column) for column in columns]
    if header and not names[0] and all(names[1:2]) and width > 1:
        used[0], names[0] = False, "(row labels)"  # as pandas and R write them
    if not any(used) and params.columns is None:
        raise InputError(
            f"{name}: line {rows[0].line} has no column of numbers; pass --separator if "
            f"{separator!r} is not the separator, or --skip to ignore lines above the table"
        )
    unfilled = [at for at, column in enumerate(columns) if not any(column)]
    fields = [
        Field(names[at], np.dtype(np.float64), offset=at, is_default=used[at])
        for at in range(width)
    ]
    numbers = {
        cell: row.line
        for row in reversed(rows)
        for cell in compress(row.cells, used)
        if "." in cell or "," in cell
    }
    decimal = params.decimal or _decimal_mark(name, numbers, separator, params.thousands)
    return Layout(separator, decimal, rows[0].line, fields, unfilled)


def _likeliest_separator(head: bytes, params: ReadParams) -> str:
    """The one that cuts the most lines into equally many fields, with numbers among them."""

    def agreeing_lines(separator: str) -> int:
        _, records = _comments_and_records(head, separator, 1)
        width = _usual_width(records)
        if width < 2 or not any(map(_is_numeric, _columns(records, width))):
            return 0
        count = sum(len(record.cells) == width for record in records)
        return count if 2 * count >= sum(map(_has_digit, records)) else 0

    in_numbers = "" if b'"' in head else f"{params.decimal}{params.thousands}"
    for choices in (_SEPARATORS, " "):
        present = [mark for mark in choices if mark.encode() in head and mark not in in_numbers]
        scores = [*map(agreeing_lines, present)]
        if any(scores):
            return present[scores.index(max(scores))]
    return next(
        (mark for mark in _SEPARATORS if mark.encode() in head and mark not in in_numbers), "\t"
    )


def _has_digit(record: Record) -> bool:
    return any(map(str.isdigit, "".join(record.cells)))


def _comments_and_records(
    head: bytes, separator: str, line: int
) -> tuple[list[Record], list[Record]]:
    def is_comment(record: Record) -> bool:
        first = record.cells[0]
        return first.startswith(("# ", "##")) or (
            first.startswith("#") and (first == "#" or not record.has_number)
        )

    records = list(records_in(head, separator, line))
    comments = list(takewhile(is_comment, records))
    return comments, records[len(comments) :]


def _header_and_rows(
    name: str, records: list[Record], has_header: str | bool | None
) -> tuple[Record | None, list[Record]]:
    if has_header == "no" or not records:
        return None, records
    first = next((at for at, record in enumerate(records) if record.has_number), None)
    if has_header == "yes" or first is None:
        return records[0], records[1:]
    width = _usual_width(records[first:])
    numeric = [
        at for at, cells in enumerate(_columns(records[first:], width)) if _is_numeric(cells)
    ]

    def named(record: Record) -> set[int]:
        return {at for at, cell in enumerate(record.cells) if cell not in MISSING} & {*numeric}

    if records[0].cells[0] == "" and _counts_up(records[0].cells[1:], start=0):
        return records[0], records[1:]  # pandas, given no names
    above = range(first)
    whole = [at for at in above if named(records[at]) >= ({*numeric} - {0} or {0})]
    partial = [at for at in above if named(records[at])]
    if partial:
        at = whole[0] if whole else partial[-1]
        top, below = records[at], records[at + 1 :]
        if len(top.cells) != width and top.line + 1 < below[0].line:
            return None, below  # a title and a blank line
        if not any(top.cells[1:] + below[0].cells) and width > 1:
            return None, below[1:]  # the same, as a spreadsheet pads them
        return top, below
    rows = records[next((at for at in above if len(records[at].cells) == width), first) :]
    _refuse_if_numbers_may_be_names(name, rows, numeric)
    return None, rows


def _refuse_if_numbers_may_be_names(name: str, rows: list[Record], numeric: list[int]) -> None:
    """Such as 0,1,2 or 2019,2020 above other numbers."""
    if len(rows) < 2 or len(numeric) < 2 or min(len(row.cells) for row in rows[:2]) <= numeric[-1]:
        return
    first, second = ([row.cells[at] for at in numeric] for row in rows[:2])
    stands_out = len(first) > 3 or not any(cell.lstrip("-").isdecimal() for cell in second)
    if _counts_up(first) and not _counts_up(second) and stands_out:
        raise InputError(
            f"{name}: line {rows[0].line} counts up from {first[0]}, so it may name the columns "
            "or be a row; pass --header yes or --header no"
        )


def _counts_up(cells: list[str], start: int | None = None) -> bool:
    if not cells or not cells[0].isdecimal() or len(cells[0]) > 9:
        return False
    start = int(cells[0]) if start is None else start
    return cells == [str(start + at) for at in range(len(cells))]


def _header_in_comment(comment: Record, width: int) -> Record | None:
    """As numpy.savetxt writes it."""
    first, *rest = comment.cells
    for names in ([first.lstrip("# ") or "#", *rest], rest if first == "#" else []):
        if len(names) == width and not comment.has_number:
            return Record(comment.line, names)
    return None


def _usual_width(records: list[Record]) -> int:
    with_numbers = [record for record in records if record.has_number]
    widths = Counter(len(record.cells) for record in with_numbers or records)
    return max(widths, key=widths.__getitem__, default=0)


def _columns(records: list[Record], width: int) -> list[tuple[str, ...]]:
    return list(zip(*(row.cells for row in records if len(row.cells) == width), strict=True))


def _is_numeric(column: tuple[str, ...]) -> bool:
    """A few numbers suffice: text among them is then refused, with its line."""
    values = [cell for cell in column if cell not in MISSING]
    needed = -(-len(values) // 10)
    return any(column) and len([*islice(filter(looks_numeric, values), needed)]) == needed


def _decimal_mark(name: str, lines: dict[str, int], separator: str, thousands: str | None) -> str:
    """`lines` says where each number with a point or comma first stands."""
    if thousands in (".", ","):
        return "," if thousands == "." else "."
    if any(_DECIMAL_COMMA.fullmatch("".join(cell.split())) for cell in lines if "," in cell):
        return ","
    # Semicolons are the sign of a country where 1.234 is a whole number.
    if separator == ";" and lines and all(map(_THOUSANDS_POINT.fullmatch, lines)):
        cell = min(lines, key=lines.__getitem__)
        raise InputError(
            f"{name}: line {lines[cell]} has {cell}, whose point may mark decimals or thousands; "
            "pass --decimal . or --thousands ."
        )
    return "."
