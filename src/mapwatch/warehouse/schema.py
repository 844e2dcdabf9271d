"""How a table is declared. Its schema, comments and reference page all come from that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from deltalake import Schema
from pyspark.sql import types as T

from mapwatch.errors import InputError
from mapwatch.warehouse.format import ADDED, FORMAT, FORMAT_KEY

Columns = dict[str, tuple[T.DataType, str]]
TEXT, COUNT, NUMBER = T.StringType(), T.LongType(), T.DoubleType()

_STAMP: Columns = {
    "date": (T.DateType(), "The day of the searches, in the configured time zone."),
    "run_id": (TEXT, "The attempt that wrote the row; see runs."),
}


@dataclass(frozen=True)
class Table:
    name: str
    comment: str
    columns: Columns
    partitions: tuple[str, ...] = ("date",)

    @property
    def added(self) -> list[str]:
        """The columns that an older table or file lacks."""
        return list(ADDED.get(self.name, ()))

    @property
    def body(self) -> T.StructType:
        """The columns that the job computes. Added ones come last, as Delta adds them."""
        names = [name for name in self.columns if name not in self.added] + self.added
        return struct({name: self.columns[name] for name in names})

    @property
    def schema(self) -> T.StructType:
        schema = T.StructType([*struct(_STAMP), *self.body])
        schema["date"].metadata[FORMAT_KEY] = str(FORMAT)
        return schema

    @property
    def arrow(self) -> pa.Schema:
        """The schema for deltalake, which keeps a field's metadata as Delta's."""
        return pa.schema(Schema.from_json(self.schema.json()).to_arrow())

    def rows(self, rows: Sequence[Mapping[str, Any]]) -> pa.Table:
        """The body's columns of these rows. Those that a row lacks are null."""
        fields = (field.remove_metadata() for field in self.arrow if field.name not in _STAMP)
        return pa.Table.from_pylist(rows, pa.schema(fields))

    def missing_from(self, stored: T.StructType) -> list[T.StructField]:
        """The declared columns that the stored table lacks. Raises if a user's has such a name."""
        found = {field.name.lower(): field for field in stored}  # Delta ignores case.
        for ours in (self.body[name] for name in self.added if name in found):
            if (theirs := found[ours.name]).simpleString() != ours.simpleString():
                raise InputError(
                    f"The table {self.name} has a column {theirs.simpleString()} that is not "
                    f"mapwatch's, and mapwatch needs that name for {ours.simpleString()}. Nothing "
                    "was written. Rewrite the table with that column under another name."
                )
        return [field for field in self.schema if field.name not in found]


def struct(columns: Columns) -> T.StructType:
    return T.StructType(
        [
            T.StructField(name, kind, metadata={"comment": comment})
            for name, (kind, comment) in columns.items()
        ]
    )


def reference(tables: Sequence[Table]) -> str:
    """docs/tables.md."""
    lines = [
        "# Tables",
        "",
        "<!-- Generated from src/mapwatch/warehouse/tables.py by `make docs`. -->",
        "",
        "Each is a Delta table at `<warehouse>/<name>`, on Delta's default protocol. A rerun",
        "replaces its dates and touches no others. [Measures](measures.md) defines the terms.",
    ]
    for table in tables:
        lines += ["", f"## {table.name}", "", table.comment, ""]
        lines += ["| Column | Type | Meaning |", "|---|---|---|"]
        lines += [
            f"| `{field.name}` | `{field.dataType.simpleString()}` | {field.metadata['comment']} |"
            for field in table.schema
        ]
    return "\n".join(lines) + "\n"
