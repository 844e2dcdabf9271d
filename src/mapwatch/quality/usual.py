"""The figures that set a day against the usual one, which earlier published days describe.

A figure is the plain ratio or difference. It is `Unsure`, and so cannot fail a check, unless the
day also differs from the usual by far more than chance would explain.
"""

import datetime as dt
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from mapwatch.errors import quoted
from mapwatch.quality.facts import FEW, Facts, Unsure, sure_if, under
from mapwatch.quality.profile import HOURS, TOP, Profile
from mapwatch.sources import defaults
from mapwatch.sources.text import ALL

USUAL_DAYS = 14
MEMORY_DAYS = 60
# One person's searches resemble each other: a rate's variance is taken as twice the binomial one,
# and this many searches as one visit when it comes to their hour.
_STANDARD_ERRORS = 4 * math.sqrt(2)
_SEARCHES_PER_VISIT = 5
_CHANCE = 1e-6
_LEAST_FOR_A_RATE = 30
_LEAST_FOR_A_DAY = 100
_SILENT = 0.05  # Of what an hour or a device should hold; stragglers do not make it present.
_ACTIVE = 0.01  # Of the usual day's searches, in one hour.
_LEAST_ACTIVE_HOURS = 6

Rate = Callable[[Profile, str], tuple[float, float]]


class _Shift(NamedTuple):
    """One rate of one device, tonight and as usual."""

    device: str
    now: float
    usual: float
    is_sure: bool

    @property
    def ratio(self) -> float:
        return self.now / self.usual


def recent_days(profiles: Mapping[dt.date, Profile], date: dt.date) -> list[Profile]:
    """The latest published days before the date, oldest first."""
    dates = sorted(day for day in profiles if 0 < (date - day).days <= MEMORY_DAYS)
    return [profiles[day] for day in dates[-USUAL_DAYS:]]


def usual_facts(today: Profile, recent: Sequence[Profile], min_device_share: float) -> Facts:
    """A day that was forced against the usual starts it afresh."""
    start = max((place for place, day in enumerate(recent) if day["resets"]), default=0)
    days = recent[start:] if today[f"searches.{ALL}"] else []
    known = {name for day in recent for name in under(day, "searches.")}
    mix = _shifts(_share_of_searches, today, days, known - {ALL})
    devices = [each.device for each in mix if max(each.now, each.usual) >= min_device_share]

    def falls(rate: Rate, names: Iterable[str]) -> list[_Shift]:
        return [each for each in _shifts(rate, today, days, names) if each.usual]

    lists, strays = (
        falls(_top_filled, [ALL, *devices]),
        _shifts(_stray, today, days, [ALL, *devices]),
    )
    witnessed = {each.device for each in strays if each.is_sure and each.now > each.usual}
    unlogged = [each._replace(is_sure=each.is_sure and each.device in witnessed) for each in lists]
    return {
        **_lowest("click_rate", falls(_click_rate, [ALL])),
        **_lowest("device_click_rate", falls(_click_rate, devices)),
        **_lowest("list_length", lists, scale=TOP),
        **_lowest("logged_length", unlogged, scale=TOP),
        **_lowest("first_rank", falls(_has_first, [ALL, *devices])),
        **_lowest("device_share", [each for each in mix if each.usual >= min_device_share]),
        **_hours(today, [day for day in days if day[f"searches.{ALL}"] >= _LEAST_FOR_A_DAY]),
        **_volume(today, days),
        **_new_devices(today, known),
        **_new_defaults(defaults.from_counts(today), last_defaults(recent)),
    }


def last_defaults(recent: Sequence[Profile]) -> dict[str, str]:
    """The latest default of each of `sort` and `filters`."""
    return {name: value for day in recent for name, value in defaults.from_counts(day).items()}


def expects_grades(searches: int, recent: Sequence[Profile]) -> bool:
    """False on a day so quiet that qrels which matched before may well match nothing."""
    graded = sum(day["graded_queries"] for day in recent)
    return not graded or searches * graded >= FEW * sum(_scored(day, ALL) for day in recent)


def _scored(day: Profile, device: str) -> int:
    return day[f"searches.{device}"] - day[f"left_out.{device}"]


def _click_rate(day: Profile, device: str) -> tuple[float, float]:
    return day[f"clicked.{device}"], day[f"clickable.{device}"]


def _top_filled(day: Profile, device: str) -> tuple[float, float]:
    return day[f"top_results.{device}"] / TOP, _scored(day, device)


def _has_first(day: Profile, device: str) -> tuple[float, float]:
    return day[f"has_first.{device}"], day[f"answered.{device}"]


def _stray(day: Profile, device: str) -> tuple[float, float]:
    """Of the searches that users acted on, those where they did so only outside the list."""
    return day[f"acted.{device}"] - day[f"acted_in_list.{device}"], day[f"acted.{device}"]


def _share_of_searches(day: Profile, device: str) -> tuple[float, float]:
    return day[f"searches.{device}"], day[f"searches.{ALL}"]


def _shifts(
    rate: Rate, today: Profile, days: Sequence[Profile], devices: Iterable[str]
) -> list[_Shift]:
    """A two-proportion test of each device against the median day, where both have the rate."""
    shifts = []
    for device in sorted(devices):
        hits, size = rate(today, device)
        earlier = [pair for day in days if (pair := rate(day, device))[1] >= _LEAST_FOR_A_RATE]
        if size and earlier:
            usual, weight = median(h / n for h, n in earlier), sum(n for _, n in earlier)
            pooled = (hits + usual * weight) / (size + weight)
            error = math.sqrt(max(pooled * (1 - pooled), 0) * (1 / size + 1 / weight))
            is_apart = abs(hits / size - usual) > _STANDARD_ERRORS * error
            shifts.append(
                _Shift(device, hits / size, usual, is_apart and size >= _LEAST_FOR_A_RATE)
            )
    return shifts


def _lowest(name: str, shifts: Sequence[_Shift], scale: int = 1) -> Facts:
    """The sure fall that is deepest, or else the lowest ratio. On a tie, the whole day."""
    worst = min(
        shifts,
        key=lambda each: (not (each.is_sure and each.ratio < 1), each.ratio, each.device != ALL),
        default=None,
    )
    device, now, usual, _ = worst or (ALL, 0.0, 0.0, False)
    return {
        f"{name}_ratio": sure_if(worst.is_sure, worst.ratio) if worst else Unsure(None),
        f"{name}_now": now * scale,
        f"{name}_usual": usual * scale,
        f"{name}_where": "overall" if device == ALL else f"on the device {quoted([device])}",
    }


def _hours(today: Profile, days: Sequence[Profile]) -> Facts:
    """The share that is silent: of the usually active hours, or of the usual day's searches."""
    counts = np.array([[day[f"hour.{h}"] for h in range(HOURS)] for day in (today, *days)], float)
    now, earlier = counts[0], counts[1:]
    shares = np.median(earlier / earlier.sum(axis=1, keepdims=True), axis=0) if days else 0 * now
    is_active = shares >= _ACTIVE
    if is_active.sum() < _LEAST_ACTIVE_HOURS:  # Such a log has no daily rhythm to go by.
        unknown = dict.fromkeys(("missing_hour_share", "missing_end_share"), Unsure(None))
        return {**unknown, "missing_hours": "none"}
    shares /= shares.sum()
    # The lesser of the two, so that neither a quiet day nor a rush at noon silences the night.
    expected = shares * min(now.sum(), np.median(earlier.sum(axis=1)))
    is_silent = is_active & (now <= _SILENT * expected)
    lost, hours = float(shares[is_silent].sum()), int(is_silent.sum())
    end = float(shares[np.flatnonzero(now > _SILENT * expected).max(initial=-1) + 1 :].sum())

    def is_sure(share: float, ways: int) -> bool:
        """By a bound on the chance that the day's visits would avoid any such set of hours."""
        return bool(ways * max(1 - share, 0) ** (now.sum() / _SEARCHES_PER_VISIT) < _CHANCE)

    silent = max(lost, hours / int(is_active.sum()))
    return {
        "missing_hour_share": sure_if(is_sure(lost, math.comb(HOURS, hours)), silent),
        "missing_end_share": sure_if(is_sure(end, math.comb(HOURS, hours)), end),
        "missing_hours": _stretches(np.flatnonzero(is_silent).tolist()),
    }


def _stretches(hours: Sequence[int]) -> str:
    starts = [hour for hour in hours if hour - 1 not in hours]
    ends = [hour + 1 for hour in hours if hour + 1 not in hours]
    return ", ".join(f"{a:02}:00-{b:02}:00" for a, b in zip(starts, ends, strict=True)) or "none"


def _volume(today: Profile, days: Sequence[Profile]) -> Facts:
    """A weekend is set against weekends: the ratio is to the nearest size that days have had."""
    now, sizes = today[f"searches.{ALL}"], [day[f"searches.{ALL}"] for day in days]
    nearest = min(max(now, min(sizes, default=0)), max(sizes, default=0))
    is_sure = abs(now - nearest) >= _LEAST_FOR_A_DAY
    ratio = sure_if(is_sure, now / nearest) if nearest else Unsure(None)
    return {"volume_ratio": ratio, "volume_now": now, "volume_usual": nearest}


def _new_devices(today: Profile, known: set[str]) -> Facts:
    found = under(today, "searches.")
    new = sorted(name for name, count in found.items() if name not in known and count >= FEW)
    return {
        "new_device_count": len(new) if known else Unsure(None),
        "new_devices": quoted(new[:5]),
    }


def _new_defaults(now: Mapping[str, str], before: Mapping[str, str]) -> Facts:
    new = [name for name in now if before.get(name, now[name]) != now[name]]
    figures: Facts = {
        "new_default_count": len(new),
        "defaults_now": defaults.describe({name: now[name] for name in new}),
        "defaults_usual": defaults.describe({name: before[name] for name in new}),
    }
    return figures if now else {}
