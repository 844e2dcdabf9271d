"""Tell which data set is which source, and which of its columns is which of ours."""

import re
from dataclasses import dataclass

from mapwatch.config.sources import REFINEMENTS
from mapwatch.sources.qrels.headers import loose
from mapwatch.starter.find import DataSet

# The usual names of our columns, the likeliest first, spelled as by `loose`.
_SHARED = {
    "search_id": "searchid queryid requestid serpid impressionid searchuuid qid",
    "timestamp": "timestamp eventtime eventtimestamp ts time datetime createdat searchedat "
    "clickedat clicktime",
}
_DOC = "docid documentid productid itemid objectid resultid sku doc item url"
_NAMES = {
    "impressions": {
        **_SHARED,
        "query": "query querytext userquery searchquery searchterm searchterms keywords keyword q",
        "doc_ids": "docids documentids productids itemids resultids hitids skus results hits docs "
        "items resultsid hitsid docsid itemsid resultsdocid hitsdocid",
        "doc_id": _DOC,
        "position": "position rank pos ordinal",
        "offset": "offset from",
        "device": "device devicetype devicecategory platform",
        "user_agent": "useragent httpuseragent useragentoriginal ua",
        "session_id": "sessionid visitid session",
        "user_id": "userid visitorid clientid customerid",
        "arm": "arm variant experimentarm",
        "ranker": "ranker rankerversion rankerid rankername rankingmodel rankingversion "
        "rankingprofile rankprofile modelversion algorithmversion algoversion algorithm algo",
        "sort": "sort sortby sortorder sorting sortoption sortmode sorttype sortfield orderby",
        "filters": "filters filter appliedfilters activefilters selectedfilters searchfilters "
        "selectedfacets appliedfacets facetfilters refinements fq facets",
    },
    "clicks": {
        **_SHARED,
        "doc_id": _DOC,
        "dwell_seconds": "dwellseconds dwellsec dwells",  # Under other names, the unit is unknown.
        "action": "action actionname eventtype eventname event",
    },
}
_GRADES = {"grade", "rating", "finalrating", "relevance", "judgment", "judgement", "escilabel"}
_HINTS = {
    "qrels": "qrel|judg|rating|grade",
    "clicks": "click",
    "impressions": "impression|serp|searches|queries",
}


@dataclass(frozen=True)
class Guess:
    source: str
    data: DataSet
    columns: dict[str, str]  # Ours to theirs.
    is_ubi: bool = False

    @property
    def missing(self) -> list[str]:
        """The required columns that were not found."""
        if self.is_ubi or self.source == "qrels":
            return []
        needed = ["search_id", "timestamp", "doc_id"]
        if self.source == "impressions":
            by_row = {"doc_id", "position"} & self.columns.keys()
            needed[2:] = ["query", *(("doc_id", "position") if by_row else ("doc_ids",))]
        return [name for name in needed if name not in self.columns]


def guess_sources(data: DataSet) -> list[Guess]:
    """Mostly one source or none. A UBI bulk file is both logs."""
    names, path = set(data.columns), data.files[-1].as_posix().lower()
    has_events = "action_name" in names
    if "query_id" in names and (has_events or {"user_query", "client_id"} <= names):
        has_records = any("query_id" in row and "action_name" not in row for row in data.rows)
        roles = {"impressions": has_records, "clicks": has_events or "event" in path}
        return [Guess(role, data, {}, is_ubi=True) for role, holds in roles.items() if holds]

    logs = {role: Guess(role, data, _match(data, role)) for role in _NAMES}
    hinted = [role for role, words in _HINTS.items() if re.search(words, path)]
    # A click log may carry the query and the position too, so there the name decides.
    for role in sorted(logs, key=lambda role: role not in hinted):
        if not logs[role].missing:
            return [logs[role]]
    if "qrels" in hinted or _GRADES & set(map(loose, names)):
        return [Guess("qrels", data, {})]  # Their reader knows the usual headers.
    return [logs[role] for role in hinted[:1] if names]


def _match(data: DataSet, source: str) -> dict[str, str]:
    # A whole name beats the last part of a nested one, and a plain column beats a nested one.
    deepest_first = sorted(data.columns, key=lambda name: -name.count("."))
    # A sort or a filter may be an object, of which the sample lists only the fields.
    objects = [name[: dot.start()] for name in deepest_first for dot in re.finditer(r"\.", name)]
    plain, nested = _by_spelling(deepest_first), _by_spelling(objects + deepest_first)
    found = {
        ours: name
        for ours, usual in _NAMES[source].items()
        for theirs in [nested if ours in REFINEMENTS else plain]
        if (name := next(filter(None, map(theirs.get, usual.split())), None))
    }
    if source == "impressions":
        if any(isinstance(value, list) for value in data.values(found.get("doc_id", ""))):
            found["doc_ids"] = found.pop("doc_id")
        is_by_row = {"doc_id", "position"} <= found.keys()
        for name in ["doc_ids"] if is_by_row else ["doc_id", "position"] * ("doc_ids" in found):
            found.pop(name, None)
    return found


def _by_spelling(names: list[str]) -> dict[str, str]:
    by_last_part = {loose(name.rpartition(".")[2]): name for name in names}
    return by_last_part | {loose(name): name for name in names}
