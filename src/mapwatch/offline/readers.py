"""Runs and qrels from any source, checked, with a run ranked as trec_eval ranks it."""

import os
import zlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.arrays import Floats, Ints, run_starts
from mapwatch.errors import InputError
from mapwatch.offline import tables
from mapwatch.offline.lines import name_of, read_lines
from mapwatch.offline.rows import QRELS, RUN, Layout, Rows, batches
from mapwatch.offline.vectors import in_parallel, to_arrow, to_numpy
from mapwatch.sources.allowance import Refused

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

type Source = str | os.PathLike[str] | pa.Table | DataFrame


@dataclass(frozen=True)
class Run:
    """Results, topic by topic. `topic` is a place in `topics`; `rank` is from 1."""

    name: str
    tag: str
    topics: list[str]
    topic: Ints
    doc_id: pa.ChunkedArray
    rank: Ints


@dataclass(frozen=True)
class Qrels:
    """Grades, topic by topic. `topic` is a place in `topics`."""

    name: str
    topics: list[str]
    topic: Ints
    doc_id: pa.LargeStringArray
    grade: Floats


def read_run(source: Source, name: str = "run") -> Run:
    """Rank by descending score, then by descending id. `name` is for a source with no path."""
    rows = _read(source, RUN, name)
    topic = to_numpy(rows.topic.indices)
    rank = np.concatenate(list(in_parallel(partial(_rank, rows), batches(topic))))
    tag = rows.tag or Path(rows.origin.name).stem
    return Run(rows.origin.name, tag, rows.topic.dictionary.to_pylist(), topic, rows.doc_id, rank)


def read_qrels(source: Source, name: str = "qrels") -> Qrels:
    rows = _read(source, QRELS, name)
    if (endless := np.isinf(rows.value)).any():
        raise rows.origin.error(rows.number[endless.argmax()], "the grade is infinite.")
    topic, topics = to_numpy(rows.topic.indices), rows.topic.dictionary.to_pylist()
    doc_id = pa.concat_arrays(list(in_parallel(rows.documents, batches(topic))))
    return Qrels(rows.origin.name, topics, topic, doc_id, rows.value)


def _read(source: Source, layout: Layout, name: str) -> Rows:
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
    try:
        rows = _rows(source, layout, name)
    except (OSError, EOFError, zlib.error, pa.ArrowException) as error:
        reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise InputError(f"cannot read {name}: {reason}") from None
    except Refused as error:
        raise InputError(f"{name_of(name)}: {error}") from None
    if not len(rows.value):
        raise InputError(f"{rows.origin.name} has no {layout.kind} {rows.origin.unit}s.")
    return rows.grouped()


def _rows(source: Source, layout: Layout, name: str) -> Rows:
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        is_parquet = path.suffix.lower() == ".parquet" or path.is_dir()
        return tables.read_parquet(path, layout) if is_parquet else read_lines(name, layout)
    if hasattr(source, "toArrow"):
        return tables.read_spark(source, layout, name)
    if isinstance(source, pa.Table):
        return tables.read_arrow(source, layout, name)
    raise InputError(
        f"{name} is a {type(source).__name__}. Give a path, an Arrow table or a Spark DataFrame; "
        "pyarrow.table() converts other frames."
    )


def _rank(rows: Rows, batch: slice) -> Ints:
    topic = to_numpy(rows.topic.indices)[batch]
    keys = [to_arrow(topic), to_arrow(rows.value[batch]), rows.documents(batch)]
    rule = {"topic": "ascending", "score": "descending", "doc_id": "descending"}
    order = pc.sort_indices(pa.record_batch(keys, list(rule)), list(rule.items()))
    place, rank = np.arange(1, len(topic) + 1, dtype=np.int32), np.empty(len(topic), np.int32)
    rank[to_numpy(order)] = place - np.maximum.accumulate((place - 1) * run_starts(topic))
    return rank
