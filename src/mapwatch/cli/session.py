"""Spark for the length of one command."""

import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING

from mapwatch.cli.progress import Stages

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from mapwatch.config import Config

FOR_A_NIGHT = ("great_expectations", "scipy.optimize")


@contextmanager
def spark_for(
    config: Config, stages: Stages, verbose: bool, preload: Sequence[str] = ()
) -> Iterator[SparkSession]:
    """The modules of `preload` are imported while the JVM starts."""
    from pyspark.logger import PySparkLogger

    from mapwatch.spark.session import start_spark

    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        PySparkLogger.getLogger(name).disabled = not verbose  # They print errors that we handle.
    # Great Expectations imports a part of PySpark that says so. No pandas frame goes to Spark.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    stages(None, "starting Spark")
    # Spark's default catalog forgets its tables when the process ends.
    lasting = {"spark.sql.catalogImplementation": "hive"} if config.catalog else {}
    with ThreadPoolExecutor(1) as meanwhile:
        meanwhile.map(import_module, preload)
        spark = start_spark(lasting | config.spark, verbose=verbose)
    try:
        yield spark
    finally:
        stages.finish()
        spark.stop()
