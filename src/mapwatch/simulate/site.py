"""A site that never stands still, though its search is as good every day.

Most of its queries are rare, its stock turns over, its editors slip, and its users trust the top
ranks, fall for looks, sort by price and have weekends.
"""

import datetime as dt
from dataclasses import replace

from mapwatch.simulate.traffic import Scenario

TURNOVER = 0.02  # Of the documents, each day.
SLIPS = 1 / 6  # Of the grades, off by one.
WEEKDAY = Scenario(sorted_share=0.1, columns=(1, 4, 2), snippet_noise=0.7, trust=0.12)


def at_the_weekend(scenario: Scenario) -> Scenario:
    """People browse: on their phones, with more idle clicks and shorter stays."""
    return replace(scenario, idle_clicks=0.05, patience=0.7, device_shares=(0.65, 0.2, 0.15))


def on(date: dt.date, scenario: Scenario = WEEKDAY) -> Scenario:
    return at_the_weekend(scenario) if date.weekday() >= 5 else scenario
