"""JSON: one object on each line, a list of objects, or the export of OpenSearch or RRE."""

import json
import re
from collections.abc import Iterator
from typing import Any

from mapwatch.sources.allowance import Allowance
from mapwatch.sources.qrels.headers import Layout
from mapwatch.sources.qrels.sheet import Sheet, Unreadable, from_cells

Record = dict[str, Any]
_START = re.compile(r"\S")
_NO_OBJECT = 'it is not an object such as {"query": ...}.'
# Room for records with nested fields, and with fields that are not ours.
_CONTAINERS_A_ROW = 3
_VALUES_A_ROW = 8


def read_records(text: str, layout: Layout, allowance: Allowance) -> Sheet:
    # Parsed, an empty list or a digit takes dozens of times the bytes that spell it.
    containers, values = text.count("{") + text.count("["), text.count(",")
    allowance.check(rows=max(containers // _CONTAINERS_A_ROW, values // _VALUES_A_ROW))
    records, lines = _documents(text)
    unit, numbers = "line", lines
    first = records[0]
    if isinstance(first, list) or (isinstance(first, dict) and _is_export(first, layout)):
        try:
            records = [record for document in records for record in _unpack(document, allowance)]
        except KeyError, TypeError, AttributeError, ValueError:
            raise Unreadable(
                "it is not laid out as OpenSearch's or RRE's judgments are. Write one object with "
                "query, doc_id and grade on each line."
            ) from None
        unit, numbers = "judgment", list(range(1, len(records) + 1))
    else:
        allowance.spend(rows=len(records))
    for number, record in zip(numbers, records, strict=True):
        if not isinstance(record, dict):
            raise Unreadable(_NO_OBJECT, f"{unit} {number}")
    if any("." in name for name in layout.named.values()):
        records = [dict(_flatten(record)) for record in records]
    header = list(dict.fromkeys(key for record in records for key in record))
    headers = {name: header[at] for name, at in layout.pick(header).items()}
    cells = {name: [record.get(key) for record in records] for name, key in headers.items()}
    return from_cells(cells, headers, unit, numbers)


def _documents(text: str) -> tuple[list[Any], list[int]]:
    """Each value in the text, and the line on which it starts."""
    decode = json.JSONDecoder().raw_decode
    documents, lines, line, start, end = [], [], 1, 0, 0
    while found := _START.search(text, end):
        line += text.count("\n", start, start := found.start())
        try:
            document, end = decode(text, start)
        except json.JSONDecodeError as error:
            problem = f"it is not valid JSON ({error.msg}). Repair it."
            raise Unreadable(problem, f"line {error.lineno}") from None
        except RecursionError, ValueError:
            problem = "it is nested too deeply, or has a number of thousands of digits. Repair it."
            raise Unreadable(problem, f"line {line}") from None
        if not isinstance(document, list | dict):
            raise Unreadable(_NO_OBJECT, f"line {line}")
        documents.append(document)
        lines.append(line)
    return documents, lines


def _is_export(document: Record, layout: Layout) -> bool:
    containers = (document.get(key) for key in ("judgmentRatings", "hits", "topics"))
    is_nested = any(isinstance(container, list | dict) for container in containers)
    return is_nested and not layout.fits([key for key, _ in _flatten(document)])


def _unpack(document: Any, allowance: Allowance) -> Iterator[Any]:
    if isinstance(document, list):
        allowance.spend(rows=len(document))
        yield from document
    elif "hits" in document:  # How OpenSearch answers a request for a judgment list.
        for hit in document["hits"]["hits"]:
            yield from _unpack(hit["_source"], allowance)
    elif "topics" in document:
        for topic in document["topics"]:
            for group in topic["query_groups"]:
                allowance.spend(rows=len(group["queries"]) * len(group["relevant_documents"]))
                yield from _rre_group(group)
    else:
        for entry in document["judgmentRatings"]:
            allowance.spend(rows=len(entry["ratings"]))
            for rating in entry["ratings"]:
                yield {"query": entry["query"], **rating}


def _rre_group(group: Record) -> Iterator[Record]:
    """Every query of a group shares its documents. A query is its template's one placeholder."""
    for query in group["queries"]:
        (text,) = query["placeholders"].values()
        for doc, judgment in group["relevant_documents"].items():
            yield {"query": text, "doc_id": doc, "grade": judgment["gain"]}


def _flatten(record: Record, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
