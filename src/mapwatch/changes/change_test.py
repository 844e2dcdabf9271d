"""A whole comparison: two sides' panels in, verdicts and their explanation out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from mapwatch.changes import arms
from mapwatch.changes.attribution import Loser, Shift, explain_drop, largest_shift
from mapwatch.changes.busy_queries import broken_queries
from mapwatch.changes.cells import Cell, Units
from mapwatch.changes.estimate import Estimates, Satisfaction, estimate_cells, sign_test
from mapwatch.changes.imputation import from_grades
from mapwatch.changes.matching import Matched, match
from mapwatch.changes.panel import BUSIEST, busiest_queries, of_queries
from mapwatch.changes.relevance import Relevance, from_clicks
from mapwatch.changes.satisfaction import Clicks, read_clicks, satisfaction_scores
from mapwatch.changes.scores import score_searches
from mapwatch.changes.verdicts import Change, Changes, narrowest
from mapwatch.changes.witnesses import Testimony
from mapwatch.config import Config
from mapwatch.sources.text import segment_column


@dataclass(frozen=True)
class Findings:
    by_source: Mapping[str, Changes]
    testimony: Testimony
    changes: Changes  # What alerts go by: the tested cells, on merged labels.
    nights: tuple[int, int] = (1, 1)  # Before and after.
    worst: Cell | None = None  # The narrowest cell that explains a drop or a conflict, if any.
    recall_share: float = 0.0
    losers: list[Loser] = field(default_factory=list)
    suspects: Mapping[str, arms.Served] = field(default_factory=dict)  # An arm, and a version.
    shift: Shift | None = None

    def named(self, name: str, source: str = "merged") -> Change | None:
        changes = self.by_source[source]
        return next((change for cell, change in changes.items() if cell.name == name), None)

    @property
    def cause(self) -> str:
        if self.worst and self.changes[self.worst].verdict == "conflicting":
            return "conflict"
        return "recall" if self.recall_share > 0.5 else "ordering"


@dataclass(frozen=True)
class ChangeTest:
    """Both sides are judged by the same settings and grades, so a change in those is none."""

    config: Config
    grades: pa.Table

    def compare(
        self,
        before: Sequence[pa.Table],
        after: Sequence[pa.Table],
        false_alarms: float,
        *,
        explains: bool = True,
        is_launch: bool = False,
    ) -> Findings:
        """Each side has the panels of one or more days, the latest first."""
        config, nights = self.config, (len(before), len(after))
        matched = match(before, after, config.k, config.alerts.adjust_for, is_launch=is_launch)
        if not matched:
            silence = Testimony({}, {})
            return Findings(silence.verdicts(false_alarms, 0), silence, {Cell(): Change()}, nights)
        shares = {n: [arms.shares_of(side[0], n) for side in (before, after)] for n in arms.SERVERS}
        splits = [name for name in config.segments if segment_column(name) in matched.categories]
        splits += [name for name, (_, now) in shares.items() if len(now) > 1]
        sources, heard = self._hear(matched, [*dict.fromkeys((None, "device", *splits))])

        # However small the control is, it is the live ranker, and has a test of its own. The other
        # arms count by their share of the whole.
        control = Cell(segment=f"arm={arms.find_control(shares['arm'][1], config.control_arm)}")
        tested = {"frequency", "device", *config.segments} - {"arm"}
        estimates = {
            source: {c: e for c, e in cells.items() if c == control or c.limits.keys() <= tested}
            for source, cells in heard.estimates.items()
        }
        verdicts = replace(heard, estimates=estimates).verdicts(
            false_alarms, config.alerts.min_effect
        )
        found = Findings(verdicts, heard, verdicts["merged"], nights)
        if "arm" in config.segments:  # They have rows of their own in `map_by_segment`.
            every = heard.verdicts(false_alarms, config.alerts.min_effect)
            found = replace(found, by_source={name: every[name] | verdicts[name] for name in every})
        if not explains or (worst := narrowest(found.changes)) is None:
            return found

        source = str(found.changes[worst].label_source).partition("+")[0]
        if found.changes[worst].verdict == "conflicting":
            source = "editorial" if worst in heard.estimates.get("editorial", {}) else source
        recall_share, losers = explain_drop(sources[source], worst)
        suspects = {
            name: served
            for name, (was, now) in shares.items()
            if (served := arms.suspect(was, now, _by_value(heard.estimates[source], name)))
        }
        free = [n for n in splits if n not in (*arms.SERVERS, *config.alerts.adjust_for)]
        shift = largest_shift(matched, free)
        return replace(
            found,
            worst=worst,
            recall_share=recall_share,
            losers=losers,
            suspects=suspects,
            shift=shift,
        )

    def broken_queries(
        self, before: pa.Table, after: pa.Table, known: Collection[str] = ()
    ) -> list[Loser]:
        """Among the busiest, or else among those that are `known` to have been broken."""
        queries = pa.array([*busiest_queries(after, BUSIEST).to_pylist(), *known], pa.string())
        sides = ([of_queries(panel, queries)] for panel in (before, after))
        if not (matched := match(next(sides), next(sides), self.config.k)):
            return []
        sound = [r for r in self._judge(matched, read_clicks(matched)).values() if not r.is_weak]
        return broken_queries(sound[0], known) if sound else []

    def _judge(self, matched: Matched, clicks: Clicks) -> dict[str, Relevance]:
        grade = matched.grade_of_pairs(self.grades)
        is_relevant = np.where(np.isnan(grade), np.nan, grade >= self.config.min_grade)
        sources = {
            "clicks": self.config.clicks and from_clicks(matched, clicks, is_relevant),
            "editorial": from_grades(matched, is_relevant, self.grades, self.config),
        }
        return {name: relevance for name, relevance in sources.items() if relevance}

    def _hear(
        self, matched: Matched, splits: Sequence[str | None]
    ) -> tuple[dict[str, Relevance], Testimony]:
        sources = self._judge(matched, clicks := read_clicks(matched))
        satisfaction: dict[Cell, Satisfaction] = {}
        if "clicks" in sources:
            paired, seen, promised = satisfaction_scores(matched, clicks, sources["clicks"].worth)
            for name in splits:
                satisfaction.update(sign_test(Units(paired, name), seen, promised))

        estimates: dict[str, Estimates] = {source: {} for source in sources}
        for source, relevance in sources.items():
            plain = score_searches(relevance)
            tapered = score_searches(relevance, tapered=True) if source == "clicks" else None
            for name in splits:
                units = Units(relevance.matched, name)
                estimates[source].update(estimate_cells(source, relevance, units, plain, tapered))
        is_weak = any(relevance.is_weak for relevance in sources.values())
        return sources, Testimony(estimates, satisfaction, is_weak)


def _by_value(estimates: Estimates, name: str) -> dict[str, float]:
    return {c.limits[name]: e.best.value for c, e in estimates.items() if name in c.limits}
