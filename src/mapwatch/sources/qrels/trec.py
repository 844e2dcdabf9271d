"""The files without a header that TREC made usual: qrels, and topics."""

import html
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from mapwatch.errors import quoted
from mapwatch.sources.qrels.sheet import Sheet, Unreadable, from_cells

_QRELS_LINE = re.compile(r"\S+ +Q?[\d.]+ +\S+ +\S+|[^\t ]+\tQ?[\d.]+\t\S+\t\S+")
_TOPIC_LINE = re.compile(r"([^\t]+)\t(.*)|([^\s:,]+)[\s:,](.*)")
# The classic form closes only its outer tag, so no XML parser takes it.
_TOPIC = re.compile(r"<top(?:ic)?\b[^<>]*>(?:[^<]++|<(?!/?top(?:ic)?\b))*+</top(?:ic)?>")
_NUMBER = re.compile(r"""(?:<num>\s*(?:Number:)?|\bnumber=["'])\s*([^\s<"']+)""")
_ENTITY = re.compile(r"&#?\w+;")
_TITLE = re.compile(r"<(?:title|query)>\s*(?:Topic:)?([^<]*)")


def looks_like_qrels(lines: Sequence[str]) -> bool:
    return any(_QRELS_LINE.fullmatch(line) for _, line in islice(_content(lines), 1))


def read_trec_qrels(lines: Sequence[str]) -> Sheet:
    queries, docs, grades, numbers = [], [], [], []
    for number, line in _content(lines):
        fields = line.split()
        if len(fields) != 4:
            raise Unreadable(
                f"{quoted([line])} does not have the four fields of TREC qrels: query id, "
                "iteration, document and grade. Repair it, or set qrels.format.",
                f"line {number}",
            )
        queries.append(fields[0])
        docs.append(fields[2])
        grades.append(fields[3])
        numbers.append(number)
    headers = {"query": "query_id", "doc_id": "doc_id", "grade": "grade"}
    return from_cells({"query": queries, "doc_id": docs, "grade": grades}, headers, "line", numbers)


def read_trec_topics(lines: Sequence[str]) -> Sheet:
    """Tagged topics, or an id and its text on each line."""
    text, found = "".join(lines), []
    for number, topic in enumerate(_TOPIC.findall(text), 1):
        name, title = _NUMBER.search(topic), _TITLE.search(topic)
        if not name or not title:
            raise Unreadable("it needs a number, and a title or query.", f"topic {number}")
        found.append(
            (number, name[1], _ENTITY.sub(lambda entity: html.unescape(entity[0]), title[1]))
        )
    unit = "topic" if found else "line"
    for number, line in () if found else _content(lines):
        if not (parts := _TOPIC_LINE.fullmatch(line)):
            raise Unreadable(f"{quoted([line])} is not an id, a tab and a query.", f"line {number}")
        found.append((number, parts[1] or parts[3], parts[2] or parts[4]))
    cells = {"id": [row[1] for row in found], "query": [row[2] for row in found]}
    return from_cells(cells, {}, unit, [row[0] for row in found])


def _content(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    numbered = enumerate(map(str.strip, lines), 1)
    return ((number, line) for number, line in numbered if line and line[0] != "#")
