"""Hold one date to the suites, and say whether it may be published."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from numbers import Real
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from mapwatch.config import Quality
from mapwatch.quality.checks import Check, limits, load_checks
from mapwatch.quality.facts import OPTIONAL, Facts, Unsure, plain
from mapwatch.quality.validation import Verdict, validate
from mapwatch.warehouse.gate_tables import DATA_QUALITY

_LASTING = "If the change is real, publish this date with --force: it then sets the new usual."


@dataclass(frozen=True)
class Outcome:
    """A row of `data_quality`."""

    suite: str
    check: str
    severity: str
    result: Literal["passed", "failed", "too_little_data", "error"]
    value: float | None
    threshold: float | None
    rule: str
    message: str | None = None

    @property
    def is_fault(self) -> bool:
        return self.result in ("failed", "error")

    @property
    def blocks(self) -> bool:
        return self.is_fault and self.severity != "warn"


class Gate:
    """Gathers outcomes suite by suite. With `force`, only a check of severity `stop` shuts it."""

    def __init__(self, settings: Quality, *, force: bool = False) -> None:
        self._checks, self._limits, self._force = load_checks(settings), limits(settings), force
        self.outcomes: list[Outcome] = []

    def judge_facts(self, suite: str, facts: Facts) -> None:
        """Judge one row of figures. A check on a figure that the day does not have is not made."""
        figures = plain(facts)
        checks = [c for c in self._checks[suite] if not {*c.columns} & (OPTIONAL - figures.keys())]
        # An expectation would pass over a figure that is null or NaN, so none is asked about one.
        blank = {name for name, value in figures.items() if value is None or value != value}
        measured = [check for check in checks if not blank.intersection(check.columns)]
        verdicts = validate(pa.Table.from_pylist([figures]), measured)
        for check in checks:
            value = figures.get(check.arguments.get("column", ""))
            verdict = verdicts.get(check.name)
            outcome = self._outcome(suite, check, verdict, value, figures)
            is_unsure = any(isinstance(facts.get(name), Unsure) for name in check.columns)
            if is_unsure and (outcome.result == "failed" or check not in measured):
                outcome = replace(outcome, result="too_little_data", message=None)
            self.outcomes.append(outcome)

    def judge_rows(self, suite: str, rows: pa.Table) -> None:
        checks = self._checks[suite]
        verdicts = validate(rows, [check for check in checks if not check.where])
        for check in checks:
            chosen = rows
            for column, wanted in check.where.items():
                chosen = chosen.filter(pc.field(column) == wanted)
            verdicts |= validate(chosen, [check] if check.where else [])
            verdict = verdicts.get(check.name)
            count = verdict.unexpected if verdict else None
            value = verdict.observed if verdict and count is None else count
            outcome = self._outcome(suite, check, verdict, value, {})
            if count is not None:
                allowed = (1 - check.arguments.get("mostly", 1)) * len(chosen)
                outcome = replace(outcome, threshold=allowed)
                if check.where and not len(chosen):
                    outcome = replace(outcome, result="too_little_data", message=None)
            self.outcomes.append(outcome)

    @property
    def is_shut(self) -> bool:
        return any(o.blocks and (o.severity == "stop" or not self._force) for o in self.outcomes)

    def objections(self, *, forcing: bool = True) -> list[str]:
        """What stops the date, or would without `force`, and then how to get past it.

        Without `forcing`, the advice is that for a run without `force`.
        """
        is_forced = self._force and forcing
        faults = [outcome for outcome in self.outcomes if outcome.blocks]
        messages = [str(outcome.message) for outcome in faults]
        if is_forced and self.is_shut:
            messages[-1] += " This date cannot be published with --force."
        elif faults and not is_forced and all(fault.suite == "usual" for fault in faults):
            messages[-1] += f" {_LASTING}"
        return messages

    @property
    def overridden(self) -> list[Outcome]:
        return [] if self.is_shut else [outcome for outcome in self.outcomes if outcome.blocks]

    @property
    def warnings(self) -> list[str]:
        return [str(o.message) for o in self.outcomes if o.is_fault and not o.blocks]

    @property
    def table(self) -> pa.Table:
        forced = self.overridden
        return DATA_QUALITY.rows([asdict(o) | {"forced": o in forced} for o in self.outcomes])

    def _outcome(
        self, suite: str, check: Check, verdict: Verdict | None, seen: Any, words: Mapping[str, Any]
    ) -> Outcome:
        value = _number(seen)
        bounds = [_number(check.arguments.get(key)) for key in ("min_value", "max_value")]
        threshold = min(
            (bound for bound in bounds if bound is not None),
            key=lambda bound: abs(bound - (value or 0)),
            default=None,
        )
        outcome = Outcome(suite, check.name, check.severity, "passed", value, threshold, check.rule)
        if verdict is None:
            message = f"The check {check.name} could not run, so it did not pass."
            return replace(outcome, result="error", message=message)
        if verdict.success:
            return outcome
        message = f"The check {check.name} failed: expected {check.rule}."
        with suppress(
            ValueError, TypeError, KeyError
        ):  # A user's format may not suit the day's figure.
            message = check.message.format_map({**self._limits, **words, "value": value}) or message
        return replace(outcome, result="failed", message=message)


def _number(value: object) -> float | None:
    return float(value) if isinstance(value, Real) and value == value else None
