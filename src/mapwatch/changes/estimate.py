"""The relative change in MAP in each cell, with its standard error."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from math import hypot
from typing import Any

import numpy as np

from mapwatch.arrays import Floats, Ints, group, ratio, total
from mapwatch.changes.comparison import Comparison, Units
from mapwatch.segments.frequency import BANDS
from mapwatch.sources.text import ALL, segment_column

LEAST_INFORMATION = 3.0
_LEAST_RELIABILITY = 0.005
_CHANCE_DISCORD = 6.0  # Chi-squared that three like bands pass one time in twenty.


@dataclass(frozen=True)
class Cell:
    frequency: str = ALL
    device: str = ALL
    segment: str = ALL  # Or name=value.

    @property
    def limits(self) -> dict[str, str]:
        """What sets the cell apart from the whole, as column and value."""
        limits = {name: getattr(self, name) for name in ("frequency", "device")}
        limits = {name: value for name, value in limits.items() if value != ALL}
        return limits if self.segment == ALL else dict([self.segment.partition("=")[::2]])

    @property
    def name(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.limits.items()) or ALL


@dataclass(frozen=True)
class Estimate:
    """Changes are relative: -0.03 is a 3% drop."""

    label_source: str
    queries: int
    searches: int  # On each side.
    size: float  # The queries of the whole day that these stand for.
    information: float  # The number of fully judged queries that would tell as much.
    change: float
    error: float
    chance: float  # The standard error if the sides were interchangeable.
    doubt: float  # A further standard error, from guessed grades.


Estimates = dict[Cell, Estimate]


def estimate_cells(comparison: Comparison, segments: Sequence[str]) -> dict[str, Estimates]:
    """The whole, each frequency by device cell and each segment's values, where there is data.

    They are by label source. In each band, `merged` has the source that tells more.
    """
    found: dict[str, Estimates] = {source: {} for source in ("merged", *comparison.beliefs)}
    for name in dict.fromkeys((None, "device", *segments)):
        column = name and segment_column(name)
        if column and column not in comparison.searches.column_names:
            continue
        for (source, value), bands in _by_source(comparison, Units(comparison, column)).items():
            cells = found[source]
            if name not in (None, "device"):
                cells[Cell(segment=f"{name}={value}")] = _combine(list(bands.values()))
                continue
            cells[Cell(device=value)] = _combine(list(bands.values()))
            cells |= {Cell(band, value): estimate for band, estimate in bands.items()}
    return found


def over_arms(parts: Sequence[tuple[float, Estimates]]) -> Estimates:
    """The change for all users, from that for each share of the traffic.

    The parts share their queries, so their errors are taken to move together.
    """
    if len(parts) == 1:
        return parts[0][1]
    found, known = {}, [(share, cells) for share, cells in parts if Cell() in cells]
    if sum(share for share, _ in known) < 0.5:
        return {}
    for cell in dict.fromkeys(cell for _, cells in known for cell in cells):
        inside = [(share, cells) for share, cells in known if cell in cells]
        each = [cells[cell] for _, cells in inside]
        weight = np.array([s * c[cell].searches / max(c[Cell()].searches, 1) for s, c in inside])
        of, weight = _columns(each), (weight + 1e-12) / (weight + 1e-12).sum()
        figures = {name: (weight @ column).item() for name, column in of.items()}
        figures |= {"queries": of["queries"].max().item(), "searches": of["searches"].sum().item()}
        found[cell] = Estimate(_sources(each), **figures)
    return found


def _by_source(comparison: Comparison, units: Units) -> dict[tuple[str, str], dict[str, Estimate]]:
    """For each label source and value, the estimate in each band."""
    found: dict[tuple[str, str], dict[str, Estimate]] = {}
    for source in sorted(comparison.beliefs):
        for value, band, estimate in _by_band(comparison, units, source):
            found.setdefault((source, value), {})[band] = estimate
            clicks = found.setdefault(("merged", value), {}).get(band)
            if clicks is None or _grades_tell_more(estimate, clicks):
                found["merged", value][band] = estimate
    return found


def _grades_tell_more(grades: Estimate, clicks: Estimate) -> bool:
    """Clicks come first, because a drop may spare the very queries that were graded."""
    is_guesswork = clicks.information >= LEAST_INFORMATION and grades.doubt > clicks.error
    return grades.information > 4 * clicks.information and not is_guesswork


def _by_band(
    comparison: Comparison, units: Units, source: str
) -> Iterator[tuple[str, str, Estimate]]:
    beliefs, (ap, *others) = comparison.beliefs[source], comparison.scores[source]
    band, moves = comparison.band[units.query], units.moves
    block, firsts = group(units.value, band)
    is_used = (units.searches > 0) & beliefs.covers[units.query]

    def summed(terms: Floats | float, where: Ints | slice = slice(None)) -> Floats:
        return total(block[where], terms * is_used[where], len(firsts))

    def relative(scores: Floats) -> Floats:
        return ratio(summed(units.difference(scores)), summed(units.before(scores)))

    # Thin evidence shows only part of a change. The part is that of the results that moved.
    shows = summed(moves.rose**2 * beliefs.reliability[moves.pair], moves.unit)
    reliability = ratio(shows, summed(moves.rose**2, moves.unit), 1.0).clip(_LEAST_RELIABILITY, 1)
    queries, difference = summed(1.0), units.difference(ap)
    # Where nothing scored before, any gain is measured against a floor.
    scale = 1 / reliability / summed(units.before(ap)).clip(min=0.001 * queries + 1e-9)
    moved, squares = summed(difference), summed(difference**2)
    spread = (squares - ratio(moved**2, queries)).clip(min=0) * ratio(queries, queries - 1)
    columns = {
        "size": total(block, comparison.weight[units.query] * (units.searches > 0), len(firsts)),
        "information": queries * reliability,
        "change": moved * scale,
        "error": np.sqrt(np.where(queries > 1, spread, squares)) * scale,
        "chance": np.sqrt(squares) * scale,
        "doubt": np.sqrt(sum(((relative(o) - relative(ap)) ** 2 for o in others), 0 * queries)),
    }
    searches, names = summed(units.searches), units.names.to_pylist()
    for row in np.flatnonzero(queries):
        figures: dict[str, Any] = {name: float(column[row]) for name, column in columns.items()}
        estimate = Estimate(source, int(queries[row]), round(searches[row]), **figures)
        yield names[units.value[firsts[row]]], BANDS[band[firsts[row]]], estimate


def _combine(bands: Sequence[Estimate]) -> Estimate:
    """One figure for several bands. Their errors are independent, and their doubts are not.

    While the bands tell one story, each weighs by its evidence, which is most precise. As they
    part, each weighs by its queries, as in MAP.
    """
    of = _columns(bands)
    precision = (of["information"] >= LEAST_INFORMATION) / (
        of["error"] ** 2 + of["doubt"] ** 2 + 1e-6
    )
    discord = (
        precision @ (of["change"] - precision @ of["change"] / max(precision.sum(), 1e-9)) ** 2
    )
    accord = _CHANCE_DISCORD / max(discord, _CHANCE_DISCORD)
    size = np.where(precision > 0, of["size"], of["information"])
    weight = accord * of["information"] / of["information"].sum() + (1 - accord) * size / size.sum()
    figures: dict[str, Any] = {
        **{n: of[n].sum().item() for n in ("queries", "searches", "size", "information")},
        **{n: (weight @ of[n]).item() for n in ("change", "doubt")},
        **{n: hypot(*weight * of[n]) for n in ("error", "chance")},
    }
    return Estimate(_sources(bands), **figures)


def _columns(estimates: Sequence[Estimate]) -> dict[str, Any]:
    names = [field.name for field in fields(Estimate) if field.name != "label_source"]
    return {name: np.array([getattr(each, name) for each in estimates]) for name in names}


def _sources(estimates: Sequence[Estimate]) -> str:
    return "+".join(sorted({name for each in estimates for name in each.label_source.split("+")}))
