"""The published tables from Python, for the commands that read them and for notebooks."""

import datetime as dt
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

import pyarrow as pa

from mapwatch.analysis.day import LISTS, Day, most_shown
from mapwatch.analysis.explain import explain
from mapwatch.arrays import items, values, whole
from mapwatch.config import Config, load_config
from mapwatch.sources.grade_scale import Scale
from mapwatch.warehouse.local import Reader

if TYPE_CHECKING:
    from mapwatch.analysis.candidate import Trial
    from mapwatch.offline.readers import Source
    from mapwatch.report.page import Page

Date = dt.date | str | None
File = str | os.PathLike[str] | None


class Published:
    """A date defaults to the latest published. Open the warehouse again to see later runs.

    Imports wait inside the methods, so that each command loads only what it uses.
    """

    def __init__(self, config: Config) -> None:
        self._config, self._reader = config, Reader(config.warehouse, config.spark)

    @property
    def dates(self) -> list[dt.date]:
        """The published dates, oldest first."""
        return self._reader.dates

    def day(self, date: Date = None) -> Day:
        return Day.of(self._reader, date)

    def sql(self, statement: str) -> pa.Table:
        """The result of a query, as `mapwatch sql` gives it."""
        return self._reader.query(statement)

    def report(self, date: Date = None, *, days: int = 90) -> Page:
        """The report, which a notebook shows and `save` writes."""
        from mapwatch.report.page import report_page

        return report_page(self.day(date), days, is_latest=date is None)

    def explain(
        self, query: str, date: Date = None, *, baseline: Date = None, where: Mapping[str, str] = {}
    ) -> Page:
        """One query's lists before and after, as a page."""
        from mapwatch.report.page import query_page

        return query_page(explain(self.day(date), query, baseline, where))

    def shown(self, date: Date = None) -> pa.Table:
        """The commonest list of each query with a label, as a run: query, doc_id, rank, score."""
        day = self.day(date)
        parts = map(most_shown, day.lists(day.judged()["query"].unique()))
        lists = pa.concat_tables([LISTS.empty_table(), *parts])
        owner, docs = items(lists["doc_ids"])
        rank = values(whole(lists["ranks"]).flatten())
        return pa.table(
            {"query": lists["query"].take(owner), "doc_id": docs, "rank": rank, "score": 1 / rank}
        )

    def candidate(
        self,
        run: Source,
        date: Date = None,
        *,
        labels: str = "merged",
        topics: File = None,
        grades: File = None,
        complete: bool = False,
    ) -> Trial:
        """Another ranker's run beside the live one. The keywords are `mapwatch candidate`'s."""
        from mapwatch.analysis.candidate import try_candidate

        return try_candidate(
            self.day(date),
            run,
            labels=labels,
            topics=topics,
            grades=grades,
            grade_words=self._config.qrels.grades if self._config.qrels else {},
            scale=Scale.of(self._config),
            complete=complete,
        )


def open_warehouse(config: Config | str | os.PathLike[str]) -> Published:
    """The warehouse that a configuration names. No JVM is started, and nothing is written."""
    return Published(load_config(config))
