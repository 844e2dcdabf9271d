"""Values and conditions in SQL. Texts are quoted for deltalake's engine; dates suit Spark too."""

import datetime as dt
from collections.abc import Iterable

# The row of `map_daily` for all searches, on merged labels.
WHOLE_DAY = "label_source = 'merged' AND frequency = 'all' AND device = 'all'"


def literal(value: str | dt.date) -> str:
    if isinstance(value, dt.date):
        return f"DATE '{value.isoformat()}'"
    return "'" + value.replace("'", "''") + "'"


def by_path(path: str) -> str:
    """A Delta table's name in Spark SQL."""
    return f"delta.`{path.replace('`', '``')}`"


def among(column: str, values: Iterable[str | dt.date]) -> str:
    listed = ", ".join(map(literal, values))
    return f"{column} IN ({listed})" if listed else "false"


def between(first: dt.date, last: dt.date = dt.date.max) -> str:
    return f"date BETWEEN {literal(first)} AND {literal(last)}"
