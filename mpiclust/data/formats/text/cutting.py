"""Cutting text, as it arrives, into pieces of whole rows."""

import codecs
import re
from typing import NamedTuple

from mpiclust.data.formats.text.cells import LONGEST_ROW, records_in
from mpiclust.data.formats.text.layout import Layout, find_layout
from mpiclust.data.formats.text.lines import (
    count_lines,
    has_only_simple_quotes,
    with_plain_line_ends,
)
from mpiclust.errors import InputError
from mpiclust.params.files import ReadParams

_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|\Z)")
_SAMPLE_BYTES = 2**15
_LEAST_SAMPLE_LINES = 20
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|mean|average):?", re.IGNORECASE)


class Piece(NamedTuple):
    offset: int
    first_line: int
    text: bytes


class Cutter:
    """Holds back what may turn out to be a title, half a row, or the end of the table."""

    def __init__(self, name: str, params: ReadParams) -> None:
        self.layout: Layout | None = None
        self._name, self._params = name, params
        self._held, self._offset, self._line = b"", 0, 1
        self._last: Piece | None = None

    def feed(self, text: bytes, is_last: bool, is_idle: bool = False) -> Piece | None:
        """`is_idle` says that more text may be long in coming."""
        self._held += text
        piece = None
        if self.layout or self._find_layout(is_last, is_idle):
            end = self._before_open_quote(self._end_of_rows(is_last), is_last)
            if end:
                piece = self._last = self._take(end)
        if len(self._held) > LONGEST_ROW:
            raise InputError(
                f"{self._name}: the row on line {self._line} is longer than the limit of "
                f"{LONGEST_ROW >> 20} MiB; is a quote left open?"
            )
        if is_last and self._last and self._params.skip_footer is None:
            self._refuse_total(self._last)
        return piece

    def _find_layout(self, is_last: bool, is_idle: bool) -> bool:
        if not self._offset and self._held.startswith(codecs.BOM_UTF8):
            self._take(len(codecs.BOM_UTF8))
        if b"\0" in self._held[:256]:
            raise InputError(
                f"{self._name} is not HDF5, NumPy, Parquet or text in UTF-8; for UTF-16, pass "
                "--encoding utf-16"
            )
        self._skip_to((self._params.skip or 0) + 1, is_last)
        whole = self._held[: self._end_of_rows(is_last)]
        least = self._end_of_lines(whole, _LEAST_SAMPLE_LINES)
        needed = self._end_of_lines(whole, 1) if is_idle else least
        if needed == len(whole) and not is_last:
            return False
        # A long preamble may fill the usual sample.
        for size in (_SAMPLE_BYTES, 32 * _SAMPLE_BYTES):
            sample = with_plain_line_ends(whole[: max(least, self._end_of_lines(whole, 1, size))])
            layout = find_layout(self._name, sample, self._params)
            if layout.first_line:
                self.layout = layout
                self._skip_to(layout.first_line, is_last)
                return True
        return False

    def _skip_to(self, line: int, is_last: bool) -> None:
        whole = self._held if is_last else self._held[: self._end_of_whole_lines()]
        self._take(self._end_of_lines(whole, line - self._line))

    @staticmethod
    def _end_of_lines(text: bytes, count: int, start: int = 0) -> int:
        for _, line in zip(range(count), _LINE.finditer(text, start), strict=False):
            start = line.end()
        return start

    def _end_of_whole_lines(self) -> int:
        # A last \r may be half of \r\n.
        return max(self._held.rfind(b"\n"), self._held.rfind(b"\r", 0, -1)) + 1

    def _end_of_rows(self, is_last: bool) -> int:
        """Before the footer, and before the empty rows that spreadsheets leave at the end."""
        held, blank = self._held, b" \r\n\x1a"
        if self.layout and self._params.missing != "drop":
            blank += self.layout.separator.encode()
        end = len(held) if is_last else self._end_of_whole_lines()
        for footer_lines in range(self._params.skip_footer or 0, -1, -1):
            end = _before_trailing(held, end, blank)
            if not end:
                return 0
            if footer_lines:
                end = _line_start(held, end)
        return self._end_of_lines(held, 1, end)

    def _before_open_quote(self, end: int, is_last: bool) -> int:
        """A stray quote would swallow rows, so one that spans lines must end its field."""
        assert self.layout is not None
        if b'"' not in self._held or has_only_simple_quotes(
            self._held[:end], self.layout.separator
        ):
            return end
        edge = re.escape(self.layout.separator.encode()) + rb"\r\n"
        quoted = rb'"[^"]*+(?:""[^"]*+)*+"'
        harmless = (
            rb'[^"]++',
            rb"%b(?= *(?:[%b]|\Z))" % (quoted, edge),
            rb'(?<=[^ %b])"' % edge,  # inside a field, as in 5" pipe
            quoted.replace(b'[^"]', rb'[^"\r\n]'),
        )
        row_wise = re.compile(rb"(?:%b)*+" % b"|".join(harmless))
        stop = _match_end(row_wise, self._held, end)
        if stop < end and (is_last or re.compile(quoted).match(self._held, stop, end)):
            line = self._line + count_lines(self._held[:stop])
            raise InputError(f"{self._name}: a quote on line {line} is not closed; mend that line")
        while stop < end:
            end = _line_start(self._held, stop)
            stop = _match_end(row_wise, self._held, end)
        return end

    def _take(self, size: int) -> Piece:
        piece = Piece(self._offset, self._line, self._held[:size])
        self._held = self._held[size:]
        self._offset += size
        self._line += count_lines(piece.text)
        return piece

    def _refuse_total(self, piece: Piece) -> None:
        assert self.layout is not None
        start, separator = _line_start(piece.text, len(piece.text.rstrip())), self.layout.separator
        line = piece.first_line + count_lines(piece.text[:start])
        for record in records_in(piece.text[start:], separator, line):
            for cell in filter(_TOTAL.fullmatch, record.cells):
                raise InputError(
                    f"{self._name}: line {line} is marked {cell!r}; pass --skip-footer 1 if it "
                    "sums up the table, or --skip-footer 0 if it is a row"
                )


def _match_end(pattern: re.Pattern[bytes], text: bytes, end: int) -> int:
    match = pattern.match(text, 0, end)
    return match.end() if match else 0


def _line_start(text: bytes, at: int) -> int:
    return max(text.rfind(b"\n", 0, at), text.rfind(b"\r", 0, at)) + 1


def _before_trailing(text: bytes, end: int, marks: bytes) -> int:
    """`len(text[:end].rstrip(marks))`, without a copy of the whole text."""
    start = max(end - _SAMPLE_BYTES, 0)
    kept = len(text[start:end].rstrip(marks))
    return start + kept if kept else len(text[:start].rstrip(marks))
