"""TREC text files: fields between any white space, blank lines, and comments that start with #."""

import gzip
from collections.abc import Iterator
from functools import partial
from typing import TextIO

import numpy as np
import pyarrow as pa

from mapwatch.arrays import Ints
from mapwatch.errors import quoted
from mapwatch.offline.rows import (
    RUN,
    SAMPLE,
    Layout,
    Origin,
    Rows,
    new_allowance,
    parse_numbers,
    within_limit,
)
from mapwatch.offline.vectors import in_parallel, to_arrow
from mapwatch.sources.allowance import MAX_LINE_LENGTH

# Small enough that a block and its field bounds stay in the processor's cache.
BLOCK_CHARACTERS = MAX_LINE_LENGTH
_BLOCKS_A_SAMPLE = 16
STANDARD_INPUT = "-"


def name_of(path: str) -> str:
    return "standard input" if path == STANDARD_INPUT else path


def read_lines(path: str, layout: Layout) -> Rows:
    origin, blocks = Origin(name_of(path), "line"), []
    with _open(path) as file:
        for block in in_parallel(partial(_parse, layout, origin), _blocks(file, origin)):
            blocks.append(block)
            if len(blocks) % _BLOCKS_A_SAMPLE == 0:
                block.documents(SAMPLE)
    return Rows(
        origin,
        pa.chunked_array([block.topic for block in blocks]).combine_chunks(),
        pa.chunked_array([block.doc_id.chunk(0) for block in blocks]),
        np.concatenate([block.value for block in blocks]),
        np.concatenate([block.number for block in blocks]),
        next((block.tag for block in reversed(blocks) if block.tag), None),
    )


def _open(path: str) -> TextIO:
    opener = gzip.open if path.lower().endswith(".gz") else open
    source = "/dev/stdin" if path == STANDARD_INPUT else path
    return opener(source, "rt", encoding="utf-8", errors="surrogateescape")


def _blocks(file: TextIO, origin: Origin) -> Iterator[tuple[int, bytes]]:
    """Whole lines with a newline on either side, and the number of the first. At least one."""
    first_line, allowance = 1, new_allowance()
    while True:
        text = f"\n{file.read(BLOCK_CHARACTERS)}{file.readline(MAX_LINE_LENGTH + 1)}\n"
        # Only the last line can be longer than a block.
        end = len(text) - 1 - text.endswith("\n\n")
        if end - text.rfind("\n", 0, end) - 1 > MAX_LINE_LENGTH:
            raise origin.error(
                first_line + text.count("\n", 1, end),
                f"this has over {MAX_LINE_LENGTH:,} characters. Give a line for each document.",
            )
        try:
            # Files that were joined end to end each bring their own byte order mark.
            block = text.replace("\ufeff", " ").encode()
        except UnicodeEncodeError as error:
            line = first_line + text.count("\n", 1, error.start)
            raise origin.error(
                line, "this is not UTF-8 text. Give UTF-8, or a file named .gz or .parquet."
            ) from None
        lines = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))) - 2
        allowance.spend(len(block) - 2, lines)
        yield first_line, block
        if len(text) < BLOCK_CHARACTERS:
            return
        first_line += lines


class _Fields:
    """The fields of a block's data lines, found without copying its text."""

    def __init__(self, first_line: int, block: bytes) -> None:
        text = np.frombuffer(block, np.uint8)
        is_space = text <= ord(" ")
        # The end of the block is a bound too, which closes the last gap.
        is_bound = np.ones(len(text) + 1, bool)
        is_bound[0], is_bound[1:-1] = False, is_space[1:] != is_space[:-1]
        bounds = np.flatnonzero(is_bound)
        # As Arrow offsets, the bounds give every field at an even place, with the gaps between.
        buffers = [None, pa.py_buffer(bounds), pa.py_buffer(block)]
        self._pieces = pa.Array.from_buffers(pa.large_string(), len(bounds) - 1, buffers)
        firsts = np.searchsorted(bounds, np.flatnonzero(text == ord("\n")), side="right")
        counts = np.diff(firsts) // 2
        lines = np.flatnonzero(counts)
        lines = lines[text[bounds[firsts[lines]]] != ord("#")]
        self._first, self.count = firsts[lines], counts[lines]
        self.number = (lines + first_line).astype(np.uint32)

    def column(self, place: int, rows: Ints | slice = slice(None)) -> pa.Array:
        return self._pieces.take(to_arrow(self._first[rows] + 2 * place))

    def line(self, row: int) -> str:
        return "".join(self._pieces.slice(self._first[row], 2 * self.count[row] - 1).to_pylist())


def _parse(layout: Layout, origin: Origin, block: tuple[int, bytes]) -> Rows:
    fields, place, width = _Fields(*block), layout.fields.index, len(layout.fields)
    # A run may carry remarks after its tag. Qrels may not, so a run is never taken for qrels.
    malformed = fields.count < width if layout is RUN else fields.count != width
    if malformed.any():
        row = int(malformed.argmax())
        raise origin.error(
            fields.number[row],
            f"a {layout.kind} line has {width} fields between spaces or tabs "
            f"({' '.join(layout.fields)}), but this has {fields.count[row]}: "
            f"{quoted([fields.line(row)], width=100)}",
        )
    tags = []
    if layout is RUN:
        # A space in an id also makes a long line, and would put the rank in the score's place.
        long = np.flatnonzero(fields.count > width)
        remedy = "If an id holds a space, replace it, or give the run as Parquet."
        parse_numbers(
            fields.column(place("rank"), long), "rank", origin, fields.number[long], remedy
        )
        tags = fields.column(place("tag"), slice(-1, None)).to_pylist()
    topic, document = (
        within_limit(fields.column(place(name)), name, origin, fields.number)
        for name in ("topic", "document")
    )
    return Rows(
        origin,
        topic.dictionary_encode(),
        pa.chunked_array([document]),
        parse_numbers(fields.column(place(layout.value)), layout.value, origin, fields.number),
        fields.number,
        *tags,
    )
