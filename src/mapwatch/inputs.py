"""Open the configured sources, and hand each date what it starts from."""

import datetime as dt
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from mapwatch import steps
from mapwatch.config import Config
from mapwatch.config.sources import QrelsPaths
from mapwatch.history import History
from mapwatch.night import Inputs, shards_for
from mapwatch.shards import Piece
from mapwatch.sources.day import HOUR, Day
from mapwatch.sources.files import list_files
from mapwatch.sources.logs import Log
from mapwatch.sources.qrels.locations import read_qrels
from mapwatch.sources.rejects import file_names
from mapwatch.sources.ubi import open_log
from mapwatch.spark.errors import shown
from mapwatch.spark.pieces import SparkPieces

_ONE_DAY = dt.timedelta(days=1)
# Every busy day has a few clicks after midnight. They alone are not worth running it twice.
NEGLIGIBLE = 0.002


class Sources:
    """The logs and qrels of some dates. Opening them finds a missing path or column."""

    def __init__(self, spark: SparkSession, config: Config, dates: Sequence[dt.date]) -> None:
        self._spark, self._config = spark, config
        self._impressions = open_log(spark, config, config.impressions)
        self._impressions.require_any(dates)
        self._clicks = config.clicks and open_log(spark, config, config.clicks)
        if self._clicks:
            # On a very quiet day, the only clicks may be those that came after midnight.
            self._clicks.require_any([*dates, dates[-1] + _ONE_DAY])
        self._grades: dict[QrelsPaths, tuple[list[Piece], Counter[str]]] = {}
        for date in dates if config.qrels else ():
            self._grades_on(date)

    def inputs(self, date: dt.date, history: History, scope: ExitStack) -> Inputs[SparkPieces]:
        config, day = self._config, Day.of(date, self._config.timezone)
        context, earlier_rows, earlier_shards = history.window(date, scope)
        shards = shards_for(self._impressions.estimate_results(date), earlier_rows, earlier_shards)
        counts: Counter[str] = Counter()

        step = partial(steps.file_impressions, day=day, config=config, shards=shards)
        filed = [SparkPieces.from_rows(rows, step, scope) for rows in self._impressions.rows(date)]
        if self._clicks and config.clicks:
            step = partial(steps.file_clicks, day=day, source=config.clicks, shards=shards)
            filed += [SparkPieces.from_rows(rows, step, scope) for rows in self._clicks.rows(date)]
            counts["clicks.folder_missing"] = int(not self._clicks.has(date))
        if config.qrels:
            grades, read = self._grades_on(date)
            context.append(SparkPieces.of(self._spark, grades, scope))
            counts.update(read)
        logs = sum(filed[1:], filed[0]) if filed else SparkPieces.of(self._spark, [], scope)
        size, names = partial(self._size, date), partial(self._file_names, date)
        return Inputs(
            date,
            shards,
            logs,
            context,
            earlier_rows,
            counts,
            size,
            history.past,
            history.profiles,
            names,
            max(day.end - time.time() * 1e6, 0) / HOUR,
        )

    @property
    def logs(self) -> list[Log]:
        return [log for log in (self._impressions, self._clicks) if log]

    def _file_names(self, date: dt.date) -> dict[int, str]:
        names = file_names(file for log in self.logs for file in log.files(date))
        return {code: shown(name) for code, name in names.items()}

    def has(self, date: dt.date) -> bool:
        return self._impressions.stored_bytes(date) != 0

    def fingerprint(self, date: dt.date) -> dict[str, int]:
        """What a later night needs to tell whether the date's logs have changed."""
        figures = {}
        for log in self.logs:
            figures[f"{log.source.NAME}.stored_bytes"] = log.stored_bytes(date)
            figures[f"{log.source.NAME}.rows_in_next"] = log.rows_in_next(date)
        return figures

    def has_changed(
        self, date: dt.date, counts: Mapping[dt.date, Mapping[str, int]], since: dt.datetime
    ) -> bool:
        """`counts` has recent dates' counts, with their fingerprints. Logs that only lost files
        are being cleared away, and are no reason to run again.
        """

        def is_as_it_was(log: Log, day: dt.date) -> bool:
            before = counts.get(day, {}).get(f"{log.source.NAME}.stored_bytes", -1)
            if 0 < (now := log.stored_bytes(day)) < before:
                return not self._share_written(log, day, since)
            return now == 0 or now == before != -1

        for log in self.logs:
            name, before = log.source.NAME, counts.get(date, {})
            if f"{name}.stored_bytes" not in before:
                continue
            if log.source.is_dated and not is_as_it_was(log, date):
                return True
            if not is_as_it_was(log, date + _ONE_DAY):
                late = log.rows_in_next(date) - before[f"{name}.rows_in_next"]
                if late > NEGLIGIBLE * before.get(f"{name}.read", 0):
                    return True
        return False

    def was_rewritten(self, log: Log, date: dt.date, since: dt.datetime) -> bool:
        """A log with no `{date}` gains files every day, so there all of them must be new."""
        share = self._share_written(log, date, since)
        return share > 0.5 if log.source.is_dated else share == 1

    def _share_written(self, log: Log, date: dt.date, since: dt.datetime) -> float:
        """Of the bytes at the date's location, those in files that are newer than `since`."""
        path = log.source.path_on(date)
        if (files := list_files(self._spark, path) if path else None) is None:
            return 0.0
        is_new = F.unix_micros("modificationTime") > int(since.timestamp() * 1e6)
        share = F.try_divide(F.sum(F.col("length") * is_new.cast("int")), F.sum("length"))
        return float(files.agg(share).collect()[0][0] or 0)

    def _grades_on(self, date: dt.date) -> tuple[list[Piece], Counter[str]]:
        assert self._config.qrels
        if (paths := self._config.qrels.paths_on(date)) not in self._grades:
            grades, counts = read_qrels(self._spark, self._config, self._config.qrels, paths)
            self._grades[paths] = steps.file_grades(grades), counts
        return self._grades[paths]

    def _size(self, date: dt.date, log: str) -> int:
        return (self._clicks if log == "clicks" and self._clicks else self._impressions).size(date)
