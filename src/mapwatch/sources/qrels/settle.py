"""Reduce rows of judgments to one grade for each query and document."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.arrays import encode, group, offsets, reduce_by, values
from mapwatch.sources.text import clean_ids, normalize_query, respell

NO_GRADES = pa.schema(
    {"query": pa.string(), "doc_id": pa.string(), "grade": pa.float64()}
).empty_table()
_NEVER = np.iinfo(np.int64).min


def settle_grades(rows: pa.Table) -> tuple[pa.Table, Counter[str]]:
    """Of a pair's grades, keep the latest `update`, then the newest, then the lower median."""
    queries = respell(rows["query"], normalize_query)
    docs = clean_ids(rows["doc_id"].cast(pa.string()))
    tally: Counter[str] = Counter()
    no_query, no_doc = (values(pc.equal(column, "")) for column in (queries, docs))
    no_grade = values(rows["grade"].is_null())
    kept = ~(no_query & no_doc & no_grade)
    faults = {"empty_query": no_query, "no_doc_id": no_doc, "blank_grade": no_grade}
    for reason, faulty in faults.items():
        tally[f"qrels.rejected.{reason}"] = int((kept & faulty).sum())
        kept &= ~faulty
    tally["qrels.used"] = int(kept.sum())

    table = pa.table(
        {"query": queries, "doc_id": docs, "grade": rows["grade"].cast(pa.float64())}
    ).filter(kept)
    pair, firsts = group(encode(table["query"])[0], encode(table["doc_id"])[0])
    best = np.arange(len(table))
    for name in ("update", "judged_at"):
        if name in rows.column_names:
            age = values(rows[name], null=_NEVER)[kept][best]
            latest = reduce_by(np.maximum, pair[best], age, len(firsts), _NEVER)
            best = best[age == latest[pair[best]]]
    ordered = best[np.lexsort((values(table["grade"])[best], pair[best]))]
    bounds = offsets(pair[ordered], len(firsts))
    return table.take(ordered[(bounds[:-1] + bounds[1:] - 1) // 2]), tally
