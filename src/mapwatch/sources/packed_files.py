"""Hold the packed files of a log's location to the limits on what they unpack to."""

import os
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mapwatch.config.sources import LogSource
from mapwatch.sources.packed_sizes import (
    CODECS,
    MOST_TO_DECODE,
    Unpacked,
    allowance,
    measure_parquet,
    measure_text,
    require_within_limits,
)
from mapwatch.spark.errors import shown

# The driver does this work, so it takes the smallest files first and stops at so many bytes.
_MOST_TO_UNPACK = 2**28
_MOST_TO_FETCH = 2**24
_MOST_FOOTERS = 2_000

type File = str | pa.Buffer


@dataclass(frozen=True)
class PackedFiles:
    listing: DataFrame
    source: LogSource
    may_repeat: bool  # They hold clicks, of which a flood is cut and not refused.

    def check_text(self, *, is_json: bool) -> tuple[int, int]:
        """The packed and the unpacked bytes of the files that were measured."""
        sizes = _smallest(self._sizes(lambda name: _codec(name) is not None), _MOST_TO_UNPACK)
        options = {key.lower(): value.lower() for key, value in self.source.options.items()}
        is_one_value = is_json and options.get("multiline") == "true"
        has_lines = "\n" in options.get("linesep", "\n") and not is_one_value

        def measure(name: str, file: File, most: int) -> Unpacked:
            codec = str(_codec(name))
            return measure_text(file, codec, most, has_lines=has_lines, may_repeat=self.may_repeat)

        found = self._check(sizes, measure)
        return sum(sizes[name] for name in found), sum(file.size for file in found.values())

    def check_parquet(self, columns: Collection[tuple[str, ...]]) -> None:
        sizes = dict(list(self._sizes(lambda name: True).items())[:_MOST_FOOTERS])
        small = _smallest(sizes, MOST_TO_DECODE)

        def measure(name: str, file: File, most: int) -> Unpacked:
            return measure_parquet(
                file, columns, most, reads_values=name in small, may_repeat=self.may_repeat
            )

        self._check(sizes, measure)

    def _check(
        self, sizes: dict[str, int], measure: Callable[[str, File, int], Unpacked]
    ) -> dict[str, Unpacked]:
        """Each file has its own allowance, and so have all of them together."""
        ratio, found = self.source.max_unpack_ratio, {}
        setting = f"{self.source.NAME}.max_unpack_ratio"

        def one(entry: tuple[str, File]) -> tuple[str, Unpacked]:
            name, most = entry[0], allowance(sizes[entry[0]], ratio)
            unpacked = measure(*entry, most)
            require_within_limits({_path(name): unpacked}, most, setting)
            return name, unpacked

        most, load = allowance(sum(sizes.values()), ratio), 0
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for name, unpacked in pool.map(one, self._files(sizes)):
                found[name], load = unpacked, load + unpacked.load
                if load > most:
                    require_within_limits({_path(n): found[n] for n in found}, most, setting)
        return found

    def _sizes(self, is_wanted: Callable[[str], bool]) -> dict[str, int]:
        """By address, the smallest first."""
        names = set(filter(is_wanted, self.listing.inputFiles()))
        if all(map(_is_local, names)):
            sizes = {name: Path(_path(name)).stat().st_size for name in names}
        else:
            listed = self.listing.select("path", "length").collect()
            sizes = {name: size for name, size in listed if is_wanted(name)}
        return dict(sorted(sizes.items(), key=lambda entry: entry[::-1]))

    def _files(self, sizes: dict[str, int]) -> Iterator[tuple[str, File]]:
        if all(map(_is_local, sizes)):
            yield from ((name, _path(name)) for name in sizes)
        elif wanted := _smallest(sizes, _MOST_TO_FETCH):
            # Spark holds a filter on the length against a file before it reads it.
            rows = self.listing.where(F.col("length") <= max(wanted.values()))
            rows = rows.where(F.col("path").isin(*wanted)).select("path", "content")
            fetched = {name: pa.py_buffer(content) for name, content in rows.collect()}
            yield from ((name, fetched[name]) for name in wanted)


def _smallest(sizes: dict[str, int], most: int) -> dict[str, int]:
    sums = zip(sizes, accumulate(sizes.values()), strict=True)
    return {name: sizes[name] for name, so_far in sums if so_far <= most}


def _codec(address: str) -> str | None:
    return CODECS.get(PurePosixPath(address).suffix.lower())


def _is_local(address: str) -> bool:
    return address.startswith("file:///")


def _path(address: str) -> str:
    path = unquote(address)
    return path.removeprefix("file://") if _is_local(address) else shown(path)
