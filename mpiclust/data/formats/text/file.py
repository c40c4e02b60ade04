"""A text file, plain or compressed, that can be read by row range."""

import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from mpiclust import interrupts, progress
from mpiclust.arrays import Array, Matrix
from mpiclust.data.formats.cursor import Cursor, cut_at, worked_ahead
from mpiclust.data.formats.table import Field, Uncounted
from mpiclust.data.formats.text.cutting import Cutter, Piece
from mpiclust.data.formats.text.parsing import Parser
from mpiclust.errors import InputError
from mpiclust.params.files import ReadParams

PIECE_BYTES = 2**21
_MOST_THREADS = 8
"""Each holds a piece, and one thread must read for all."""
_WORTH_KEEPING_BYTES = 2**23
_MOST_GROWTH = 4
"""A digit and its separator become a float64."""
_COMPRESSIONS = {
    b"\x1f\x8b": "gzip",
    b"BZh": "bz2",
    b"\x28\xb5\x2f\xfd": "zstd",
    b'\x04"M\x18': "lz4",
}


class _Entry(NamedTuple):
    """A piece in the index."""

    offset: int
    first_line: int
    size: int
    n_rows: int


class TextTable(Uncounted):
    def __init__(self, path: str, params: ReadParams) -> None:
        self.name, self._params = path, params
        with Path(path).open("rb") as file:
            head = file.read(4)
        self._compression = next((n for s, n in _COMPRESSIONS.items() if head.startswith(s)), None)
        self._can_seek = not (self._compression or params.encoding)
        cutter = Cutter(path, params)
        self._layout = cutter.layout if next(self._pieces(cutter), None) else None
        self.fields = self._layout.fields if self._layout else []
        if layout := self._layout:
            notes = self._compression, f"separator {layout.separator!r}, decimal {layout.decimal!r}"
            self.storage = ", ".join([*filter(None, notes), f"rows from line {layout.first_line}"])
        self._kept: Any = None
        self._index: list[_Entry] = []
        self._unread: dict[int, Array] = {}

    @property
    def is_empty(self) -> bool:
        return not self._layout

    def select(self, fields: Sequence[Field]) -> None:
        super().select(fields)
        self._width = sum(field.width for field in fields)
        if self._layout:
            self._parser = Parser(self.name, self._layout, fields, self._params)

    def steps(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        return cut_at(self._first_rows, start, stop)

    def count_rows(self, room: int) -> list[_Entry]:
        """Where it can, it parses now: into memory, or for a compressed file onto disk."""
        if self._index:
            return self._index
        size = Path(self.name).stat().st_size
        with progress.task(f"reading {Path(self.name).name}", size) as advance:
            if room and not self._can_seek and size > _WORTH_KEEPING_BYTES:
                with suppress(OSError):  # the disk is full
                    return self._parse_onto_disk(self._pieces(advance=advance))
            pieces = self._pieces(advance=advance)
            if self._can_seek and _MOST_GROWTH * size <= room:
                return self._parse_into_memory(pieces)
            return [_entry(*counted) for counted in self._each(self._parser.count, pieces)]

    def _parse_into_memory(self, pieces: Iterator[Piece]) -> list[_Entry]:
        index = []
        for at, (piece, rows) in enumerate(self._each(self._parser.parse, pieces)):
            self._unread[at] = rows
            index.append(_entry(piece, len(rows)))
        return index

    def _parse_onto_disk(self, pieces: Iterator[Piece]) -> list[_Entry]:
        index = []
        with ExitStack() as on_failure:
            kept = on_failure.enter_context(tempfile.TemporaryFile(buffering=0))
            for piece, rows in self._each(self._parser.parse, pieces):
                rows.tofile(kept)
                index.append(_entry(piece, len(rows)))
            weakref.finalize(self, on_failure.pop_all().close)
        self._kept = kept
        return index

    def adopt(self, index: list[_Entry]) -> None:
        self._index = index
        self._first_rows = np.cumsum([0, *(entry.n_rows for entry in index)])
        self.n_rows = int(self._first_rows[-1])
        self._cursor = Cursor(self._batches, self._first_rows)

    def read(self, start: int, stop: int) -> list[Matrix]:
        if self._kept is None:
            return self._cursor.read(start, stop)
        shape, offset = (stop - start, self._width), 8 * start * self._width
        return [np.asarray(np.memmap(self._kept, np.float64, "r", offset, shape))]

    def locate(self, row: int) -> str:
        at = int(np.searchsorted(self._first_rows, row, "right")) - 1
        line = self._parser.line_of(next(self._pieces_from(at)), row - int(self._first_rows[at]))
        return f"{self.name}: line {line} (row {row})"

    def _batches(self, first: int) -> Iterator[list[Array]]:
        while first in self._unread:
            yield [self._unread.pop(first)]
            first += 1
        parsed = self._each(self._parser.parse, self._pieces_from(first))
        for entry, (_, rows) in zip(self._index[first:], parsed, strict=True):
            if len(rows) != entry.n_rows:
                raise InputError(f"{self.name} changed while it was being read")
            yield [rows]

    def _each[Answer](
        self, work: Callable[[Piece], Answer], pieces: Iterator[Piece]
    ) -> Iterator[tuple[Piece, Answer]]:
        threads = min(self.threads, _MOST_THREADS)
        return worked_ahead(lambda piece: (piece, work(piece)), pieces, threads)

    def _pieces(
        self, cutter: Cutter | None = None, advance: progress.Advance = lambda _: None
    ) -> Iterator[Piece]:
        cutter = cutter or Cutter(self.name, self._params)
        with self._opened() as (stream, file):
            text, told = stream.read(PIECE_BYTES), 0
            while text:
                interrupts.allow()
                advance(file.tell() - told)
                told = file.tell()
                text, current = stream.read(PIECE_BYTES), text
                if piece := cutter.feed(current, is_last=not text):
                    yield piece

    def _pieces_from(self, first: int) -> Iterator[Piece]:
        with self._opened() as (stream, _):
            offset = self._index[first].offset
            if self._can_seek:
                stream.seek(offset)
            else:
                for at in range(0, offset, PIECE_BYTES):
                    stream.read(min(PIECE_BYTES, offset - at))
            for entry in self._index[first:]:
                yield Piece(entry.offset, entry.first_line, stream.read(entry.size))

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Any]]:
        """The text, and the file under it."""
        try:
            with pa.OSFile(self.name) as file:
                stream = (
                    pa.CompressedInputStream(file, self._compression) if self._compression else file
                )
                if self._params.encoding:
                    stream = pa.transcoding_input_stream(stream, self._params.encoding, "utf-8")
                yield stream, file
        except UnicodeError as error:
            raise InputError(f"{self.name} is not {self._params.encoding} text: {error}") from error
        except OSError as error:
            raise InputError(f"{self.name} is truncated or damaged: {error}") from error


def _entry(piece: Piece, n_rows: int) -> _Entry:
    return _Entry(piece.offset, piece.first_line, len(piece.text), n_rows)
