"""Find our columns in a header, under the names that judging tools give them."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from mapwatch.config.sources import Qrels
from mapwatch.errors import quoted
from mapwatch.sources.qrels.sheet import Unreadable

Names = Mapping[str, Sequence[Sequence[str]]]

# A title and notes may stand above the header.
HEADER_WITHIN = 50

QUERY_IDS = ("queryid", "qid", "topicid", "topic")
# For each of our columns, groups of names in order of preference, spelled as by `loose`.
_JUDGMENTS: Names = {
    "query": [("query",), ("querytext", "searchterm"), QUERY_IDS],
    "doc_id": [("docid",), ("documentid", "docno", "corpusid", "productid"), ("doc", "document")],
    "grade": [
        ("grade",),
        ("finalrating",),
        ("rating", "relevance", "rel", "label", "escilabel", "judgment", "judgement"),
        ("score",),  # Beside any of the others, this is the engine's score.
    ],
    "judged_at": [("judgedat",), ("queuedat",)],  # The queue export writes the second.
}
_TOPICS: Names = {
    "id": [QUERY_IDS, ("id", "number", "num")],
    "query": [("query",), ("querytext", "text"), ("title",)],
}


def loose(name: str) -> str:
    """Case, padding and punctuation do not tell columns apart."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


@dataclass(frozen=True)
class Layout:
    """The columns to look for. The user's own names come before the usual ones."""

    usual: Names
    named: Mapping[str, str]
    remedy: str

    def pick(self, header: Sequence[str], place: str = "") -> dict[str, int]:
        """Where each of our columns is."""
        found = self._candidates(header)
        for name in self._missing(found):
            raise Unreadable(
                f"it has no column {self.named.get(name, name)!r}. It has "
                f"{quoted(header[:30]) or 'none'}. {self.remedy.format(name=name)}",
                place,
            )
        for name, places in found.items():
            if len(places) > 1:
                raise Unreadable(
                    f"{name} could be any of the columns {quoted(header[at] for at in places)}. "
                    + self.remedy.format(name=name),
                    place,
                )
        return {name: at for name, (at,) in found.items()}

    def fits(self, header: Sequence[str]) -> bool:
        return not self._missing(self._candidates(header))

    def likeliest(self, rows: Iterable[Sequence[str]]) -> int:
        """The first row that fits, or else the one that a message should show as the header."""
        merits = [
            (1, 0, 0) if self.fits(row) else (0, len(self._candidates(row)), sum(map(bool, row)))
            for row in rows
        ]
        return merits.index(max(merits))

    def _missing(self, found: Mapping[str, list[int]]) -> list[str]:
        present = {name.partition(":")[0] for name in found} | {"judged_at"}
        return [name for name in self.usual if name not in present]

    def _candidates(self, header: Sequence[str]) -> dict[str, list[int]]:
        names = list(map(loose, header))
        found = {
            ours: [at for at in places if header[at] == theirs] or places
            for ours, theirs in self.named.items()
            if (places := [at for at, name in enumerate(names) if name == loose(theirs)])
        }
        taken = {at for places in found.values() for at in places}
        for ours, groups in self.usual.items():
            for group in groups:
                places = [at for at, name in enumerate(names) if name in group and at not in taken]
                if places and not any(name.partition(":")[0] == ours for name in found):
                    found[ours] = places
        return found


def judgment_layout(source: Qrels) -> Layout:
    """Each rater's column is one of ours, named `grade:<rater>`."""
    raters = {f"grade:{rater}": rater for rater in source.raters}
    remedy = (
        "Start with a header such as query,doc_id,grade, or name your column under qrels.columns, "
        "as in {{{name}: your_column}}."
    )
    return Layout(_JUDGMENTS, {**source.columns, **raters}, remedy)


TOPIC_LAYOUT = Layout(_TOPICS, {}, "A topics file needs the two columns query_id and query.")
