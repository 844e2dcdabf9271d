"""Labels for OpenSearch and Quepid, in as many files as those need to import them.

A query stays whole: with some of its labels missing, its scores there would be wrong.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, pairwise
from operator import itemgetter
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.arrays import Bools, Ints, distinct, run_starts, values
from mapwatch.exports.files import write_together
from mapwatch.exports.labels import whole_grades, write_table
from mapwatch.exports.text import write_csv

# A judgment list is one document. Each query and each rating is a nested object in it, and
# index.mapping.nested_objects.limit counts both.
_NESTED_OBJECTS = 10_000
# Quepid's page takes a time that grows with the square of the rows.
_QUEPID_ROWS = 20_000
_QUEPID_HEADER = ("query", "docid", "rating")
# What Quepid's tables hold, in characters. Its ids are in MySQL's latin1, which is Windows-1252.
_QUEPID_QUERY, _QUEPID_ID = 2_048, 500
_WINDOWS_1252 = bytes(range(128, 160)).decode("cp1252", "ignore")
_FORMULA = r"[=+\-@]"
_OUR_OPENINGS = (b'{"name": "mapwatch ', b"query,docid,rating", b"\xef\xbb\xbfquery,doc_id,grade,")


@dataclass(frozen=True)
class Tool:
    name: str
    room: int  # For ratings in one file.
    query_cost: int  # What a query takes of that room, beside its ratings.
    obstacles: Callable[[pa.Table], dict[str, Bools]]  # The rows that it would refuse, by reason.
    write: Callable[[pa.Table, str, BinaryIO], None]


class Exported(NamedTuple):
    parts: list[Path]
    rows: int  # In all the parts.
    set_aside: pa.Table  # Labels, and the `reason`.
    set_aside_path: Path


def export_for(tool: Tool, labels: pa.Table, title: str, out: Path, *, force: bool) -> Exported:
    """`labels` are in the order of their queries. `out` is the first part, or the only one."""
    labels, set_aside = _sort_out(labels, tool)
    parts = [labels[start:end] for start, end in pairwise(_cuts(labels, tool))]
    files: dict[Path, Callable[[BinaryIO], None]] = {}
    for number, part in enumerate(parts, 1):
        path = out if number == 1 else out.parent / f"{out.stem}.part-{number}{out.suffix}"
        name = title if len(parts) == 1 else f"{title} ({number} of {len(parts)})"
        files[path] = partial(tool.write, part, name)
    exported = Exported(
        list(files), len(labels), set_aside, out.parent / f"{out.name}.set-aside.csv"
    )
    if len(set_aside):
        files[exported.set_aside_path] = partial(write_table, set_aside, as_parquet=False)
    write_together(files, _earlier_files(out, exported.set_aside_path), force=force)
    return exported


def _query_numbers(labels: pa.Table) -> Ints:
    return np.cumsum(run_starts(distinct(labels["query"])[0])) - 1


def _sort_out(labels: pa.Table, tool: Tool) -> tuple[pa.Table, pa.Table]:
    """The queries that the tool can take, and the others."""
    query, obstacles = _query_numbers(labels), tool.obstacles(labels)
    reason = np.full(len(labels), -1)
    for code, rows in enumerate(obstacles.values()):
        reason[np.isin(query, query[rows])] = code
    reasons = pa.array(list(obstacles)).take(reason[reason >= 0])
    return labels.filter(reason < 0), labels.filter(reason >= 0).append_column("reason", reasons)


def _cuts(labels: pa.Table, tool: Tool) -> Iterator[int]:
    """The row at which each file starts, and the end."""
    yield 0
    row = used = 0
    for size in np.bincount(_query_numbers(labels)).tolist():
        if used and used + size + tool.query_cost > tool.room:
            yield row
            used = 0
        row, used = row + size, used + size + tool.query_cost
    yield row


def _earlier_files(out: Path, set_aside: Path) -> Iterator[Path]:
    """What an export to `out` left beside it: by its name, and by how it starts."""
    part = re.compile(rf"{re.escape(out.stem)}\.part-\d+{re.escape(out.suffix)}")
    for path in sorted(out.parent.glob("*")):
        if (path == set_aside or part.fullmatch(path.name)) and path.is_file():
            with path.open("rb") as file:
                if file.read(64).startswith(_OUR_OPENINGS):
                    yield path


def _opensearch_obstacles(labels: pa.Table) -> dict[str, Bools]:
    query = _query_numbers(labels)
    return {f"{_NESTED_OBJECTS:,} ratings or more": np.bincount(query)[query] >= _NESTED_OBJECTS}


def _write_opensearch(labels: pa.Table, name: str, file: BinaryIO) -> None:
    """The body of Search Relevance Workbench's request to import judgments."""
    grades = np.where(values(labels["relevant"]), values(labels["grade"]), 0)
    rows = zip(labels["query"].to_pylist(), labels["doc_id"].to_pylist(), grades, strict=True)
    ratings = [
        {"query": query, "ratings": [{"docId": doc, "rating": f"{g:.3f}"} for _, doc, g in pairs]}
        for query, pairs in groupby(rows, itemgetter(0))
    ]
    body = {"name": name, "type": "IMPORT_JUDGMENT", "judgmentRatings": ratings}
    file.write(json.dumps(body, ensure_ascii=False).encode() + b"\n")


def _quepid_obstacles(labels: pa.Table) -> dict[str, Bools]:
    query, doc = labels["query"], labels["doc_id"]

    def has(pattern: str, columns: Sequence[pa.ChunkedArray] = (query, doc)) -> list[Bools]:
        return [values(pc.match_substring_regex(column, pattern)) for column in columns]

    commas, quotes = has(","), has('"')
    return {
        "a query or id that is too long": (values(pc.utf8_length(query)) > _QUEPID_QUERY)
        | (values(pc.utf8_length(doc)) > _QUEPID_ID),
        "an id that is not in Latin-1": has(rf"[^ -\xff{_WINDOWS_1252}]", [doc])[0],
        # The import page refuses a file in which a line has more commas and not just two quotes.
        "a comma beside more quotes": (np.any(commas, 0) & np.any(quotes, 0)) | np.all(commas, 0),
        # Some spreadsheets take off the space that `_write_quepid` puts before a formula.
        "a formula that could call a function": np.any(has(rf"(?s)^{_FORMULA}.*[(|!]"), 0),
    }


def _write_quepid(labels: pa.Table, name: str, file: BinaryIO) -> None:
    """Quepid would keep a protective apostrophe, but trims a space."""
    ratings = whole_grades(values(labels["grade"]), values(labels["relevant"])).tolist()
    texts = (
        pc.replace_substring_regex(labels[column], f"^({_FORMULA})", r" \1").to_pylist()
        for column in ("query", "doc_id")
    )
    write_csv([_QUEPID_HEADER, *zip(*texts, ratings, strict=True)], file)


TOOLS = {
    "opensearch": Tool("OpenSearch", _NESTED_OBJECTS, 1, _opensearch_obstacles, _write_opensearch),
    "quepid": Tool("Quepid", _QUEPID_ROWS, 0, _quepid_obstacles, _write_quepid),
}
