"""Which earlier days a night is compared with, and whether the comparison told anything."""

import datetime as dt
from collections.abc import Mapping
from statistics import median

from mapwatch.alerts.log import AlertLog
from mapwatch.changes.verdicts import MOST_TO_MISS, Change

# A day with less than this share of tonight's searches would blunt the test.
THIN = 1 / 3
_USUAL_NIGHTS = 14

# How each day as a whole fared against its last good day.
Tests = Mapping[dt.date, Change]


def choose_baselines(
    log: AlertLog,
    sizes: Mapping[dt.date, int],
    tests: Tests,
    date: dt.date,
    size: int,
    lookback: int,
) -> dict[str, dt.date]:
    """The days to compare with, by their role. `sizes` has the published days' panel rows."""
    earlier = sorted(day for day in sizes if day < date)
    if not earlier:
        return {}
    # A rerun may have found an incident's baseline bad too. Where the log has lost rows with a
    # damaged file, the verdicts stand in for them.
    is_bad = {day: change.verdict == "worse" for day, change in tests.items()}
    is_bad |= {alert.date: alert.is_open for alert in log.find("regression")}
    sound = [day for day in earlier if not is_bad.get(day)]
    good = log.good_days(sound, date)
    if pinned := [day for day in log.pinned_baselines(date) if day in sound]:
        # The night before shows whether something further has gone wrong.
        roles = {"last_good": pinned[0], "previous": earlier[-1]}
    elif not good and log.open_regression(date):
        return {"previous": earlier[-1]}  # With no good day left, no recovery can be seen.
    else:
        good = good or earlier[-1:]
        recent = [day for day in good if (good[-1] - day).days <= lookback]
        full = [day for day in recent if sizes[day] >= THIN * size] or recent
        # Only a site that has had no verdict for so long falls back on a day without one.
        tested = [day for day in full if tests.get(day, Change()).verdict != "too_little_data"]
        last = (tested or full)[-1]
        fit = [day for day in good if day < last and sizes[day] >= THIN * size]
        old_enough = [day for day in fit if (date - day).days >= lookback]
        older = max(old_enough, default=min(fit, default=last))
        roles = {"last_good": last} | (
            {"previous": full[-1]} if last < full[-1] else {"older": older}
        )
    return {
        role: day for role, day in roles.items() if role == "last_good" or day != roles["last_good"]
    }


def usual_detectable_drop(log: AlertLog, tests: Tests, date: dt.date) -> float | None:
    """The median of the latest good days, with 1 for a day on which no drop would have shown."""
    days = log.good_days(tests, date)[-_USUAL_NIGHTS:]
    return median(tests[day].detectable_drop or 1 for day in days) if days else None


def is_untested(now: Change, usual: float) -> bool:
    """There is no verdict, and a drop far larger than the site usually shows could hide."""
    hides = (now.detectable_drop or 1) > max(MOST_TO_MISS, 2 * usual)
    return hides and now.verdict == "too_little_data"
