"""The warehouse's format version. Every table records it in the metadata of its `date` column.

Raise it when a release writes something that the one before would misread, add a migration, and
add a warehouse of the new format to tests/warehouse/formats. A new column needs only a place in
`ADDED`.
"""

from collections.abc import Mapping

from mapwatch.errors import InputError

FORMAT = 1
FORMAT_KEY = "mapwatch.format"

_INDEX = dict.fromkeys(("map_index", "map_index_low", "map_index_high"), "double")
_CHANGE = dict.fromkeys(("change", "change_low", "change_high"), "double")
_WEIGHTED = {name.replace("change", "change_weighted"): kind for name, kind in _CHANGE.items()}
_TEST = {"standard_error": "double", **_WEIGHTED}
_SAID = {
    f"{source}_{name}": kind
    for source in ("clicks", "editorial")
    for name, kind in (_CHANGE | {"verdict": "string"}).items()
}
_NIGHT = {"nights": "bigint", "baseline_nights": "bigint", "churn": "double", "launch": "boolean"}
# The declared columns that an older table or file lacks, oldest first, with their types in SQL.
# The readers cannot import the declarations, which need Spark. A test keeps the two alike.
ADDED: dict[str, dict[str, str]] = {
    "map_daily": _INDEX,
    "map_by_segment": {**_INDEX, "baseline_date": "date", **_CHANGE, "verdict": "string"},
    "changes": {**_TEST, **_SAID, "satisfaction_z": "double", **_NIGHT},
    "experiments": {"split": "string", **_TEST},
}


def check_format(table: str, metadata: Mapping[str, object]) -> None:
    found = metadata.get(FORMAT_KEY)
    if found is None:
        raise InputError(
            f"The table {table} in the warehouse is not mapwatch's. Check 'warehouse'."
        )
    if int(str(found)) > FORMAT:
        raise InputError(
            f"The warehouse has format {found}, and this release of mapwatch reads up to {FORMAT}. "
            "Upgrade mapwatch."
        )
