"""A whole comparison: two sides' panels in, verdicts and their explanation out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import pyarrow as pa

from mapwatch.changes import arms
from mapwatch.changes.balance import balance, is_same_ranker
from mapwatch.changes.comparison import Comparison
from mapwatch.changes.culprits import Loser, Shift, explain_drop, largest_shift
from mapwatch.changes.estimate import Cell, Estimates, estimate_cells, over_arms
from mapwatch.changes.panel import pool_panels
from mapwatch.changes.verdicts import Change, judge, narrowest
from mapwatch.config import Config
from mapwatch.labels.models.mixture import Mixture

Changes = dict[Cell, Change]
_SECOND_OPINION = 0.2  # Its share of the false alarms.


@dataclass(frozen=True)
class Findings:
    by_source: Mapping[str, Changes]
    worst: Cell | None = None  # The narrowest cell that explains a drop, if any cell is worse.
    recall_share: float = 0.0
    losers: list[Loser] = field(default_factory=list)
    arm: arms.Transfer | None = None  # Of several parts of the traffic, one with most of the drop.
    shift: Shift | None = None

    @property
    def changes(self) -> Changes:
        """On merged labels, which is what alerts go by."""
        return self.by_source["merged"]

    def named(self, name: str, source: str = "merged") -> Change | None:
        changes = self.by_source.get(source, {})
        return next((change for cell, change in changes.items() if cell.name == name), None)

    @property
    def cause(self) -> str:
        return "recall" if self.recall_share > 0.5 else "ordering"


class _Part(NamedTuple):
    transfer: arms.Transfer
    comparison: Comparison | None
    estimates: dict[str, Estimates]


@dataclass(frozen=True)
class Referee:
    """What both sides are judged by, so that no change in it can look like a change in them."""

    config: Config
    grades: pa.Table
    model: Mixture | None
    has_weak_clicks: bool = False

    def compare(
        self,
        before: pa.Table,
        after: pa.Table,
        segments: Sequence[str],
        false_alarms: float,
        earlier: Sequence[pa.Table] = (),
    ) -> Findings:
        """What all users were shown. `earlier` days add to `before` if they have its rankings."""
        shares = arms.arm_shares(after)
        parts = [
            self._part(transfer, before, after, earlier, segments)
            for transfer in arms.transfers(arms.arm_shares(before), shares)
        ]
        # However small the control is, it is the live ranker, and has a test of its own.
        control = arms.find_control(shares, self.config.control_arm) if len(parts) > 1 else None
        live = next((part for part in parts if part.transfer.after == (control,)), None)
        live_cell, estimates = Cell(segment=f"arm={control}"), {}
        for source in self.config.label_sources:
            each = [(part.transfer.share, part.estimates.get(source, {})) for part in parts]
            estimates[source] = over_arms(each)
            if live and (own := live.estimates.get(source, {}).get(Cell())):
                estimates[source][live_cell] = own

        found, decisive = self._judge(estimates, false_alarms)
        if (worst := narrowest(decisive, found.changes)) is None:
            return found
        source = decisive[worst].label_source.partition("+")[0]
        suspects, cell = ([live], Cell()) if live and worst == live_cell else (parts, worst)
        return self._explain(replace(found, worst=worst), suspects, cell, source)

    def _part(
        self,
        transfer: arms.Transfer,
        before: pa.Table,
        after: pa.Table,
        earlier: Sequence[pa.Table],
        segments: Sequence[str],
    ) -> _Part:
        before, *others = (arms.in_arms(panel, *transfer.before) for panel in (before, *earlier))
        before = pool_panels([before, *(p for p in others if p and is_same_ranker(before, p))])
        after = arms.in_arms(after, *transfer.after)
        if not (searches := balance(before, after, self.config.alerts.adjust_for)):
            return _Part(transfer, None, {})
        comparison = Comparison(searches, self.grades, self.model, self.config)
        return _Part(transfer, comparison, estimate_cells(comparison, segments))

    def _judge(
        self, estimates: Mapping[str, Estimates], false_alarms: float
    ) -> tuple[Findings, Estimates]:
        """Each source's verdicts, and the estimates behind those of `merged`.

        Of two sources one leads, and the other is a second opinion that can only add a drop. Grades
        are always heard. Weak clicks are heard only where the grades have no verdict.
        """
        first, second = ("editorial", "clicks") if self.has_weak_clicks else ("merged", "editorial")
        has_both = {"editorial", "clicks"} <= estimates.keys()
        verdicts = {}
        for source, cells in estimates.items():
            share = _SECOND_OPINION if source == second else 1 - _SECOND_OPINION
            allowed = false_alarms * (share if has_both else 1)
            verdicts[source] = judge(cells, allowed, self.config.alerts.min_effect)
        changes, decisive = dict(verdicts[first]), dict(estimates[first])
        overruled = ("too_little_data", *(() if self.has_weak_clicks else ("same", "better")))
        for cell, change in verdicts[second].items() if has_both else ():
            if change.verdict == "worse" and changes.get(cell, Change()).verdict in overruled:
                changes[cell], decisive[cell] = change, estimates[second][cell]
        return Findings(verdicts | {"merged": changes}), decisive

    def _explain(
        self, found: Findings, parts: Sequence[_Part], cell: Cell, source: str
    ) -> Findings:
        losses = [
            (-part.transfer.share * estimate.change, part)
            for part in parts
            if (estimate := part.estimates.get(source, {}).get(cell))
        ]
        loss, part = max(losses, key=lambda entry: entry[0])
        assert part.comparison
        recall_share, losers = explain_drop(part.comparison, cell, source)
        stands_out = loss > 1.5 * part.transfer.share * sum(each for each, _ in losses)
        is_alone = loss > 0.95 * sum(max(each, 0) for each, _ in losses)
        arm = part.transfer if len(parts) > 1 and (stands_out or is_alone) else None
        unmatched = [
            n for n in self.config.segments if n not in ("arm", *self.config.alerts.adjust_for)
        ]
        shift = largest_shift(part.comparison, unmatched)
        return replace(found, recall_share=recall_share, losers=losers, arm=arm, shift=shift)
