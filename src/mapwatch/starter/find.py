"""Find the data sets in a local folder, and read the first rows of each. Needs no Spark."""

import csv
import io
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from mapwatch.config.sources import MAX_UNPACK_RATIO
from mapwatch.sources.packed_sizes import MOST_TO_DECODE, allowance, measure_parquet

_ROWS = 500
_BYTES = 2**20
_MOST_FILES = 100_000
_MOST_DATA_SETS = 200
_DATA = re.compile(
    r"(\.(parquet|pq|csv|tsv|json|jsonl|ndjson|xlsx|txt|qrels)|qrels[\w.-]*?)(\.(gz|bz2|zst))?$",
    re.IGNORECASE,
)
DATE = re.compile(r"\d{4}-\d\d-\d\d")
_SERIAL = re.compile(r"[0-9a-f]*\d[0-9a-f-]*")


@dataclass(frozen=True)
class DataSet:
    """Files whose paths differ only in dates and serial numbers."""

    files: list[Path]  # From the folder that was searched, in order.
    rows: list[dict[str, Any]]  # The last file's first rows, with nested keys joined by dots.
    separator: str | None = None  # Where the name does not tell it.

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row))

    def values(self, column: str) -> list[Any]:
        return [row[column] for row in self.rows if row.get(column) not in (None, "")]

    @property
    def pattern(self) -> str:
        """A path for these files and for those that later days will add."""
        parts = []
        for place, names in enumerate(zip(*(file.parts for file in self.files), strict=True), 1):
            is_file, name = place == len(self.files[0].parts), escaped(names[0])
            if is_file and name.startswith("part-"):
                parts.append("*" + "".join(re.findall(r"\.[a-z]+(?=\.|$)", name)))
            elif len({DATE.sub("", name) for name in names}) > 1:
                parts.append(_shape(name))
            else:  # A lone file with a date in its name may be an export of many days.
                is_lone = is_file and len(set(names)) == 1
                parts.append(name if is_lone else DATE.sub("{date}", name))
        return "/".join(parts)


def escaped(path: str) -> str:
    return re.sub(r"[\[\]{}*?]", r"\\\g<0>", path)


def find_data_sets(folder: Path) -> list[DataSet]:
    groups = defaultdict(list)
    for file in islice(_files(folder), _MOST_FILES):
        groups[_shape(file.as_posix())].append(file)
    largest = sorted(groups.values(), key=len, reverse=True)[:_MOST_DATA_SETS]
    return [_sample(folder, sorted(files)) for files in largest]


def _shape(path: str) -> str:
    return "{date}".join(_SERIAL.sub("*", stretch) for stretch in DATE.split(path))


def _files(folder: Path) -> Iterator[Path]:
    for place, folders, names in os.walk(folder):
        here = Path(place).relative_to(folder)
        is_warehouse = Path(place, "runs/_delta_log").is_dir()
        if "_delta_log" in folders:
            yield here
        if is_warehouse or "_delta_log" in folders:
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if name[0] not in "._")
        yield from (here / n for n in sorted(names) if n[0] not in "._" and _DATA.search(n))


def _sample(folder: Path, files: list[Path]) -> DataSet:
    """A file that cannot be read has no rows, and is known by its name alone."""
    file = folder / files[-1]
    suffixes, rows, separator = {suffix.lower() for suffix in file.suffixes}, [], None
    with suppress(OSError, ValueError, csv.Error, pa.ArrowException, DeltaError):
        if file.is_dir():
            rows = DeltaTable(file).to_pyarrow_dataset().head(_ROWS).to_pylist()
        elif suffixes & {".parquet", ".pq"}:
            rows = _parquet_rows(file)
        elif suffixes & {".json", ".jsonl", ".ndjson"}:
            rows = list(islice(_records(_text(file)), _ROWS))
        elif suffixes & {".csv", ".tsv"}:
            text, usual = _text(file), "\t" if ".tsv" in suffixes else ","
            mark = max(usual + ",;\t|", key=text.partition("\n")[0].count)
            rows = list(islice(csv.DictReader(io.StringIO(text), delimiter=mark), _ROWS))
            separator = mark if mark != usual else None
    return DataSet(files, [dict(_flatten(row)) for row in rows], separator)


def _parquet_rows(file: Path) -> list[dict[str, Any]]:
    """Of a file that unpacks to too much, only the names of the columns."""
    size, reader = file.stat().st_size, pq.ParquetFile(file)
    most = allowance(size, MAX_UNPACK_RATIO)
    is_small = size <= MOST_TO_DECODE
    if measure_parquet(str(file), None, most, reads_values=is_small, may_repeat=True).load > most:
        return [dict.fromkeys(reader.schema_arrow.names)]
    return [row for batch in islice(reader.iter_batches(_ROWS), 1) for row in batch.to_pylist()]


def _text(file: Path) -> str:
    with pa.input_stream(str(file)) as stream:
        return str(stream.read(_BYTES), "utf-8-sig", "replace")


def _records(text: str) -> Iterator[dict[str, Any]]:
    for line in text.split("\n"):
        with suppress(ValueError, RecursionError):
            if isinstance(record := json.loads(line), dict):
                yield record


def _flatten(record: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and value:
            yield from _flatten(value, f"{above}{key}.")
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            yield from ((name, [item]) for name, item in _flatten(value[0], f"{above}{key}."))
        elif key:
            yield f"{above}{key}", value
