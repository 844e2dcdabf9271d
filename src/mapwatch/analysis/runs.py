"""A candidate's run, in the form of the warehouse's own lists."""

import os
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.analysis.day import LISTS, Day
from mapwatch.arrays import group, nest, reduce_by, whole
from mapwatch.config.sources import Qrels
from mapwatch.errors import InputError, quoted
from mapwatch.offline.readers import Run
from mapwatch.sources.grade_scale import Scale
from mapwatch.sources.qrels import File, parse_qrels
from mapwatch.sources.qrels.formats import naming
from mapwatch.sources.qrels.options import Options
from mapwatch.sources.qrels.scale import ScaleGuard
from mapwatch.sources.qrels.sheet import new_allowance
from mapwatch.sources.qrels.topics import read_topics
from mapwatch.sources.text import normalize_query, respell

PathLike = str | os.PathLike[str]


def readings_of(run: Run, topics: PathLike | None) -> list[list[str]]:
    """The queries that each topic may stand for: by its id in `topics`, as written, or decoded."""
    texts = read_topics([_file(topics)], Options(), new_allowance()) if topics else {}
    return [
        [texts[topic]] if topic in texts else [normalize_query(t) for t in (topic, unquote(topic))]
        for topic in run.topics
    ]


def lists_of(run: Run, readings: list[list[str]], labels: pa.Table) -> pa.Table:
    """One list for each query. Text that the labels know as written, as a URL may be, stays so."""
    queries, docs = ({*labels[name].unique().to_pylist()} for name in ("query", "doc_id"))
    names = [each[0] if each[0] in queries else each[-1] for each in readings]
    _refuse_twins(run, dict(zip(run.topics, names, strict=True)))

    def doc_of(doc: str) -> str:
        return unquote(doc) if doc not in docs and unquote(doc) in docs else doc

    written = whole(run.doc_id).cast(pa.string())
    has_code = pc.match_substring(written, "%")
    doc_ids = pc.replace_with_mask(written, has_code, respell(written.filter(has_code), doc_of))
    order = group(run.topic, run.rank)[1]
    columns = {"doc_ids": doc_ids.take(order), "ranks": run.rank[order]}
    return pa.table(
        {
            "query": names,
            **nest(run.topic[order], len(names), columns),
            "depth": reduce_by(np.maximum, run.topic, run.rank, len(names), 0),
            "searches": np.ones(len(names), np.int64),
        },
        LISTS,
    )


def guard_of(day: Day, configured: Scale) -> ScaleGuard:
    """The day's own `min_grade` will judge a sheet, whatever the configuration says now."""
    cut, ends = day.settings["min_grade"], day.settings.get("grade_scale") or configured.ends
    scale = Scale(cut, ends and (ends[0], ends[1]), cut != 1 or configured.is_min_grade_given)
    known = day.reader.table("labels", f"{day.on} AND grade IS NOT NULL", "DISTINCT grade")
    return ScaleGuard(scale, known["grade"].to_pylist(), is_strict=True)


def with_grades(
    labels: pa.Table, sheet: PathLike, words: Mapping[str, float | None], guard: ScaleGuard
) -> pa.Table:
    """The labels, behind the grades of a filled-in sheet, which therefore win."""
    source = Qrels(path=os.fspath(sheet), grades=dict(words))
    grades, _ = parse_qrels(source, [], updates=[_file(sheet)], guard=guard)
    grades = grades.select(["query", "doc_id", "grade"])
    grades = grades.cast(pa.schema(map(labels.schema.field, grades.column_names)))
    return pa.concat_tables([grades, labels], promote_options="default")


def _refuse_twins(run: Run, queries: Mapping[str, str]) -> None:
    first: dict[str, str] = {}
    for topic, query in queries.items():
        if first.setdefault(query, topic) != topic:
            raise InputError(
                f"{run.name}: the topics {quoted([first[query], topic])} are both the query "
                f"{quoted([query])}. Keep one of them."
            )


def _file(path: PathLike) -> File:
    try:
        with naming(os.fspath(path)), Path(path).open("rb") as file:
            return File(os.fspath(path), new_allowance().read(file))
    except OSError as error:
        raise InputError(f"cannot read {os.fspath(path)}: {error.strerror}") from None
