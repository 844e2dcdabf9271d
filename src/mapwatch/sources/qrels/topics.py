"""The text of queries that qrels name by id."""

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa

from mapwatch.sources.allowance import Allowance
from mapwatch.sources.qrels.formats import File, naming
from mapwatch.sources.qrels.headers import QUERY_IDS, TOPIC_LAYOUT, loose
from mapwatch.sources.qrels.options import Options
from mapwatch.sources.qrels.sheet import Sheet
from mapwatch.sources.text import normalize_query


def read_topics(files: Iterable[File], options: Options, allowance: Allowance) -> dict[str, str]:
    topics: dict[str, str] = {}
    for file in files:
        with naming(file.name):
            if sheet := file.sheet(TOPIC_LAYOUT, options, allowance):
                sheet.refuse_long_cells()
                ids = map(str.strip, sheet.columns["id"].to_pylist())
                texts = map(normalize_query, sheet.columns["query"].to_pylist())
                clashes = [
                    bool(key) and topics.setdefault(key, text) != text
                    for key, text in zip(ids, texts, strict=True)
                ]
                sheet.refuse(np.array(clashes), "id", "is the id of two different queries.")
    return topics


def query_texts(sheet: Sheet, topics: Mapping[str, str], *, is_update: bool) -> pa.Array:
    """A column named for ids is looked up. So is any other that holds mostly known ids.

    An update is spared the guess: a short list of queries may well be just "1984".
    """

    def text_of(key: str) -> str:
        if key and key not in topics:
            raise ValueError("is not the id of any topic. Add it to the file at qrels.topics.")
        return topics.get(key, "")

    queries = sheet.columns["query"]
    found = set(queries.unique().to_pylist()) - {""}
    has_ids = loose(sheet.headers["query"]) in QUERY_IDS or (
        not is_update and 2 * len(found & topics.keys()) > len(found)
    )
    return sheet.convert("query", text_of, pa.string()) if has_ids else queries
