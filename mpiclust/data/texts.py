"""Many texts in one buffer, as kernels take them."""

from typing import NamedTuple

import numpy as np

from mpiclust.arrays import Array

_PADDING = b" " * 64


class Texts(NamedTuple):
    data: Array
    """UTF-8: each text and a line feed, and at the end spaces that vector loads may run into."""
    stops: Array
    """The place of each text's closing line feed."""

    @staticmethod
    def of_lines(lines: bytes) -> Texts:
        """Every line, the last too, ends in a line feed."""
        data = np.frombuffer(lines + _PADDING, np.uint8)
        return Texts(data, np.flatnonzero(data == ord("\n")))

    @staticmethod
    def of_bytes(texts: list[bytes]) -> Texts:
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        data = np.frombuffer(b"\n".join([*texts, _PADDING]), np.uint8)
        return Texts(data, np.cumsum(lengths + 1) - 1)

    @staticmethod
    def of_strings(texts: list[str]) -> Texts:
        return Texts.of_bytes([text.encode("utf-8", "surrogatepass") for text in texts])
