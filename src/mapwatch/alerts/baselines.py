"""Which earlier days a night is compared with, and whether the comparison told anything."""

import datetime as dt
from collections.abc import Iterable, Mapping
from statistics import median
from typing import NamedTuple

from mapwatch.alerts.log import AlertLog
from mapwatch.changes.churn import Churn
from mapwatch.changes.verdicts import ALARMING, MOST_TO_MISS, Change

# A day with less than this share of tonight's searches would blunt the test.
THIN = 1 / 3
# Days that show the same rankings make one side, of at most this many days and panel rows.
SIDE_DAYS, _SIDE_ROWS = 7, 450_000
_FAR_DAYS = 2  # The same, for a side that is far back.
_MONTH, _HALF_A_MONTH = 28, 14
_USUAL_NIGHTS = 14
# A site that usually shows a drop this small pools only a launch's first nights.
_SHARP, _LAUNCH_NIGHTS = 0.025, 3
# Shares of `false_alarm_rate`. A launch is when harm is likely and hard to see, so it gets more.
_SHARES = {"last_good": 0.1, "pooled": 0.85, "older": 0.025, "previous": 0.025, "month": 1.0}
_AT_A_LAUNCH = 0.6
# The tests of a launch share its lists and most of its clicks, and so mostly err together. Each
# night's share can grow by this much of the first, and the week still keeps to the rate.
_EACH_NIGHT = 0.5


class Outcome(NamedTuple):
    """How a published day went."""

    size: int  # Its panel's rows.
    whole: Change | None = None  # Against its last good day.
    churn: Churn = Churn()

    @property
    def verdict(self) -> str | None:
        return self.whole.verdict if self.whole else None


class Sides(NamedTuple):
    """The days of one comparison, the latest first."""

    before: list[dt.date]
    after: list[dt.date]
    share: float  # Of the false alarms.
    is_launch: bool = False  # Whether `after` began with one, some nights ago.

    @property
    def baseline(self) -> dt.date:
        return self.before[0]


class Baselines:
    """`days` has the published days, and how tonight begins."""

    def __init__(
        self, log: AlertLog, days: Mapping[dt.date, Outcome], date: dt.date, lookback: int
    ) -> None:
        self._log, self._days, self._date, self._lookback = log, days, date, lookback
        self._earlier = sorted(day for day in days if day < date)
        # A rerun may have found an incident's baseline bad too. Where the log has lost rows with a
        # damaged file, the verdicts stand in for them.
        is_bad = {day: outcome.verdict in ALARMING for day, outcome in days.items()}
        is_bad |= {alert.date: alert.is_open for alert in log.find("regression")}
        sound = [day for day in self._earlier if not is_bad[day]]
        self._good = log.good_days(sound, date)
        self._pinned = next((day for day in log.pinned_baselines(date) if day in sound), None)

    def choose(self) -> dict[str, Sides]:
        """By role, in the order in which they are heard. `month` serves the index alone."""
        if not self._earlier:
            return {}
        dates, tonight = self._dates(), [self._date]
        roles = {
            role: Sides(
                self._side(day, SIDE_DAYS if role == "last_good" else _FAR_DAYS),
                tonight,
                _SHARES[role],
            )
            for role, day in dates.items()
            if role == "last_good" or day != dates.get("last_good")
        }
        if "last_good" not in roles:
            return roles
        if self._days[self._date].churn.launch:
            roles["last_good"] = roles["last_good"]._replace(share=_AT_A_LAUNCH)
        elif pooled := self._pooled():
            roles = {"last_good": roles["last_good"], "pooled": pooled} | roles
        if month := self._month(min(dates.values())):
            roles["month"] = Sides(self._side(month, _FAR_DAYS), tonight, _SHARES["month"])
        return roles

    def _dates(self) -> dict[str, dt.date]:
        night_before = self._earlier[-1]  # It shows whether something further has gone wrong.
        if self._pinned:
            return {"last_good": self._pinned, "previous": night_before}
        if not self._good and self._log.open_regression(self._date):
            return {"previous": night_before}  # With no good day left, no recovery can be seen.
        good = self._good or [night_before]
        recent = [day for day in good if (good[-1] - day).days <= self._lookback]
        full = self._full(recent) or recent
        # Only a site that has had no verdict for so long falls back on a day without one.
        tested = [day for day in full if self._days[day].verdict not in (None, "too_little_data")]
        if (last := (tested or full)[-1]) < full[-1]:
            return {"last_good": last, "previous": full[-1]}
        fit = self._full(day for day in good if day < last)
        old_enough = [day for day in fit if (self._date - day).days >= self._lookback]
        return {"last_good": last, "older": max(old_enough, default=min(fit, default=last))}

    def _pooled(self) -> Sides | None:
        """The nights since a launch against those before it, or else a week against a week."""
        is_sharp = (usual_detectable_drop(self._log, self._days, self._date) or 1) <= _SHARP
        since = [day for day in self._earlier if day > self._pinned] if self._pinned else self._good
        nights = self._run([*since, self._date], _LAUNCH_NIGHTS if is_sharp else SIDE_DAYS)
        is_anchored = self._days[nights[-1]].churn.launch
        share = _SHARES["pooled"] * (1 + is_anchored * _EACH_NIGHT * (len(nights) - 1))
        if not is_anchored:
            halfway = len(nights) if self._pinned else (len(self._good) + 1) // 2
            nights = [] if is_sharp else nights[:halfway]
        if len(nights) < 2:
            return None
        before = [day for day in self._good if day < nights[-1]]
        # A rollout is measured from before its first step.
        calm = [day for day in before[-_LAUNCH_NIGHTS - 1 :] if not self._days[day].churn.launch]
        baseline = self._pinned or max(calm or before, default=None)
        if not baseline:
            return None
        return Sides(self._side(baseline, SIDE_DAYS), nights, share, is_anchored)

    def _month(self, beyond: dt.date) -> dt.date | None:
        ages = {(self._date - day).days: day for day in self._full(self._earlier) if day < beyond}
        far = (age for age in ages if age >= _HALF_A_MONTH)
        return ages.get(min(far, key=lambda age: abs(age - _MONTH), default=0))

    def _side(self, last: dt.date, most: int) -> list[dt.date]:
        """A day, and the good days that led up to it with the same rankings."""
        days = [day for day in self._earlier if 0 <= (last - day).days < SIDE_DAYS]
        breaks = [at + 1 for at, day in enumerate(days) if day not in self._good]
        return self._run(days[max(breaks, default=0) :] or [last], most, ends_at_a_gain=True)

    def _run(
        self, days: list[dt.date], most: int, *, ends_at_a_gain: bool = False
    ) -> list[dt.date]:
        """Back from the last of the days to a launch, the latest first."""
        run, rows = list[dt.date](), 0
        for day in days[::-1][:most]:
            size, _, churn = outcome = self._days[day]
            if run and (rows + size > _SIDE_ROWS or (days[-1] - day).days >= 2 * SIDE_DAYS):
                break
            run, rows = [*run, day], rows + size
            if churn.launch or (ends_at_a_gain and outcome.verdict == "better"):
                break
        return run

    def _full(self, days: Iterable[dt.date]) -> list[dt.date]:
        return [day for day in days if self._days[day].size >= THIN * self._days[self._date].size]


def usual_detectable_drop(
    log: AlertLog, days: Mapping[dt.date, Outcome], date: dt.date
) -> float | None:
    """The median of the latest good days, with 1 for a day on which no drop would have shown."""
    tests = {day: outcome.whole for day, outcome in days.items() if outcome.whole}
    latest = log.good_days(tests, date)[-_USUAL_NIGHTS:]
    return median(tests[day].detectable_drop or 1 for day in latest) if latest else None


def usual_churn(days: Mapping[dt.date, Outcome], date: dt.date) -> list[float]:
    """That of the latest days whose night before is published too."""
    nights = [day for day in sorted(days) if day < date and day - dt.timedelta(days=1) in days]
    return [size for day in nights[-_USUAL_NIGHTS:] if (size := days[day].churn.churn) is not None]


def is_untested(now: Change, usual: float) -> bool:
    """There is no verdict, and a drop far larger than the site usually shows could hide."""
    hides = (now.detectable_drop or 1) > max(MOST_TO_MISS, 2 * usual)
    return hides and now.verdict == "too_little_data"
