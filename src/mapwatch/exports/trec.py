"""A day's labels and shown lists as TREC files, from which trec_eval gets the published AP.

A TREC run has one list for each topic, but a query may show many. So there are two sets of files:
in `shown.*` a topic is one distinct list, and in the others it is a query.
"""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.analysis.day import Day, distinct_lists
from mapwatch.analysis.scored import Scored, labels_for
from mapwatch.arrays import Column, Ints, offsets, place_in_group, reduce_by, run_starts, whole
from mapwatch.exports.files import new_file, refuse_existing
from mapwatch.exports.labels import whole_grades
from mapwatch.sources.text import respell

_HEADERS = {
    **dict.fromkeys(("labels.qrels", "live.run", "topics.tsv", "shown.qrels", "shown.run"), b""),
    "shown.tsv": b"topic\tquery\tdevice\tsearches\trelevant\n",
}


def export_trec(day: Day, source: str, folder: Path, *, force: bool = False) -> int:
    """Returns the number of queries: those that the labels can score."""
    day.require(source)
    if not force:
        refuse_existing(*(folder / name for name in _HEADERS))
    labels, queries = day.judged(), 0
    with ExitStack() as stack:
        files = {n: stack.enter_context(new_file(folder / n, force=force)) for n in _HEADERS}
        for name, header in _HEADERS.items():
            files[name].write(header)
        for searches in day.lists(pc.unique(labels["query"])):
            for name, lines in _files(searches, labels_for(searches, labels), day.settings, source):
                text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")
                files[name].write(text[0].as_buffer())
                queries += len(lines) * (name == "topics.tsv")
    return queries


def _files(
    searches: pa.Table, labels: pa.Table, settings: Mapping[str, Any], source: str
) -> Iterator[tuple[str, pa.Array]]:
    overall = Scored(distinct_lists(searches), labels, settings, source)
    query, names = overall.lists.query, _as_fields(overall.pairs.queries)
    commonest = np.flatnonzero(run_starts(query) & overall.is_scored[query])
    topics = names.take(query[commonest])
    yield "topics.tsv", _lines("\t", topics, overall.pairs.queries.take(query[commonest]))
    yield "labels.qrels", _qrels(overall, commonest, topics)
    yield "live.run", _run(overall, commonest, topics, "live")

    lists = distinct_lists(searches, "device")
    scored = Scored(lists, labels, settings, source)
    kept = np.flatnonzero(scored.is_scored[scored.lists.query])
    query = scored.lists.query[kept]
    number = pa.array(place_in_group(query) + 1).cast(pa.string())
    topics = pc.binary_join_element_wise(names.take(query), number, "#")
    relevant = scored.judgments.relevant_count[query].astype(np.int64)
    device = _as_fields(lists["device"].take(kept))
    yield (
        "shown.tsv",
        _lines("\t", topics, names.take(query), device, scored.weight[kept], relevant),
    )
    yield "shown.qrels", _qrels(scored, kept, topics)
    yield "shown.run", _run(scored, kept, topics, "shown")


def _qrels(scored: Scored, lists: Ints, topics: pa.Array) -> pa.Array:
    """For each of the lists, its query's labels under the list's topic."""
    judgments, query = scored.judgments, scored.lists.query[lists]
    judged = np.flatnonzero(judgments.is_judged)
    bounds = offsets(judgments.query[judged], judgments.queries)
    topic = np.repeat(np.arange(len(lists)), np.diff(bounds)[query])
    pair = judged[bounds[query[topic]] + place_in_group(topic)]
    docs = _as_fields(scored.pairs.docs).take(scored.pairs.doc[pair])
    grades = whole_grades(judgments.gain, judgments.is_relevant)[pair]
    return _lines(" ", topics.take(topic), "0", docs, grades)


def _run(scored: Scored, lists: Ints, topics: pa.Array, tag: str) -> pa.Array:
    """trec_eval ranks by score and drops empty lists, so a stand-in fills each wasted slot.

    No real id can be taken for one, because a percent sign in it is always followed by hex digits.
    """
    shown = scored.lists.where(np.isin(np.arange(len(scored.weight)), lists))
    depth = reduce_by(np.maximum, shown.owner, shown.rank, len(lists), 1)
    topic = np.repeat(np.arange(len(lists)), depth)
    rank, doc = place_in_group(topic) + 1, np.full(len(topic), -1)
    doc[offsets(topic, len(lists))[shown.owner] + shown.rank - 1] = scored.pairs.doc[shown.pair]
    real = _as_fields(scored.pairs.docs).take(pa.array(doc, mask=doc < 0))
    gaps = pc.binary_join_element_wise("%gap", pa.array(rank, mask=doc >= 0).cast(pa.string()), "")
    score = depth[topic] - rank + 1
    return _lines(" ", topics.take(topic), "Q0", pc.coalesce(real, gaps), rank, score, tag)


def _as_fields(texts: Column) -> pa.Array:
    """Percent-encode only what would split a line or make it a comment, and the percent sign."""

    def escape(text: str) -> str:
        return "".join(c if c.isprintable() and c not in " %#" else quote(c) for c in text)

    texts = whole(texts).cast(pa.string())
    is_unusual = pc.match_substring_regex(texts, "[^!-~]|[%#]")
    return pc.replace_with_mask(texts, is_unusual, respell(texts.filter(is_unusual), escape))


def _lines(separator: str, *fields: Any) -> pa.Array:
    texts = [f if isinstance(f, str) else pc.cast(pa.array(f), pa.string()) for f in fields]
    return pc.binary_join_element_wise(pc.binary_join_element_wise(*texts, separator), "\n", "")
