"""Line ends, spaces and quotes in whole pieces of text.

NumPy looks for them, since it is several times as fast as `bytes` and lets other threads run.
"""

import re

import numpy as np

from mpiclust.arrays import Array

_LF, _CR, _SPACE, _QUOTE = b'\n\r "'


def with_plain_line_ends(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def count_lines(text: bytes) -> int:
    codes = np.frombuffer(text, np.uint8)
    ends = codes == _LF
    if b"\r" in text:
        ends[:-1] |= (codes[:-1] == _CR) > ends[1:]
        ends[-1] |= codes[-1] == _CR
    return int(np.count_nonzero(ends))


def count_filled_lines(text: bytes) -> int:
    ends = _are_line_ends(text)
    return int(np.count_nonzero(ends[1:] > ends[:-1]))


def tidied(text: bytes, separator: str) -> bytes:
    """The same lines, without the spaces that Arrow would take for a field or a row."""
    if not text.endswith((b"\n", b"\r")):
        text += b"\n"
    if separator == " ":
        text = text.replace(b"\t", b" ")
    if not _may_have_stray_space(text):
        return text
    text = with_plain_line_ends(text)
    if separator == " ":
        codes = np.frombuffer(b"\n" + text, np.uint8)
        is_stray = (codes[1:] == _SPACE) & ((codes[:-1] == _SPACE) | (codes[:-1] == _LF))
        text = codes[1:][~is_stray].tobytes()
    if b" \n" in text:
        text = b"\n".join(line.rstrip(b" ") for line in text.split(b"\n"))
    if separator != " " and b' "' in text:
        text = re.sub(rb'(?<![^%b\n]) +"' % re.escape(separator.encode()), b'"', text)
    return text


def has_only_simple_quotes(text: bytes, separator: str) -> bool:
    """Whether each opens a field and is closed on its line, so that every line is a row."""
    if b'"' not in text:
        return True
    codes = np.frombuffer(text, np.uint8)
    marks = np.flatnonzero((codes == _QUOTE) | _are_line_ends(text))
    quotes = np.flatnonzero(codes[marks] == _QUOTE)
    if not np.array_equal(quotes[::2] + 1, quotes[1::2]):
        return False
    before = codes[marks[quotes[::2]] - 1].tobytes()
    return not before.translate(None, b'\n\r"' + separator.encode())


def _are_line_ends(text: bytes) -> Array:
    codes = np.frombuffer(text, np.uint8)
    return (codes == _LF) | (codes == _CR) if b"\r" in text else codes == _LF


def _may_have_stray_space(text: bytes) -> bool:
    """One beside another, a line end or a quote."""
    if b" " not in text:
        return False
    codes = np.frombuffer(text, np.uint8)
    spaces, edges = codes == _SPACE, codes <= _QUOTE
    return bool(spaces[0] or (spaces[:-1] & edges[1:]).any() or (edges[:-1] & spaces[1:]).any())
