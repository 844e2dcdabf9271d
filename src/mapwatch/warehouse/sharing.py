"""A warehouse on a mounted disk must be the same folder to the driver and to every worker."""

import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pyspark.sql import SparkSession

from mapwatch.errors import ConfigError
from mapwatch.spark.pieces import SHARE_THE_FOLDER
from mapwatch.warehouse.files import ArrowPath


def probe_workers(spark: SparkSession, folder: str) -> None:
    """Have one task for each core look for a file that the driver has just made."""
    context = spark.sparkContext
    if re.match(r"local($|\[)", str(context.master)):
        return
    with tempfile.NamedTemporaryFile(prefix="_probe-", dir=folder) as probe:
        paths = [Path(folder, Path(probe.name).name)] * context.defaultParallelism
        if not all(context.parallelize(paths, len(paths)).map(Path.exists).collect()):
            raise ConfigError(f"A worker cannot see the driver's {folder}. {SHARE_THE_FOLDER}")


def require_written(folder: str, sizes: Mapping[str, int]) -> None:
    """Refuse to commit files that the driver does not see as the workers wrote them."""
    for name, size in sizes.items():
        file = ArrowPath(folder) / name
        if file.length() == size:
            continue
        # A network mount remembers that a name was absent, until its folder is opened again.
        for parent in reversed(Path(file.path).parents[: name.count("/") + 2]):
            with suppress(OSError):
                list(parent.iterdir())
        if file.length() != size:
            raise ConfigError(
                f"A worker wrote {file.path}, but the driver does not see it, so it was not "
                f"committed. {SHARE_THE_FOLDER}"
            )
