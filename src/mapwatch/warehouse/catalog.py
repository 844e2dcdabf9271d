"""Register the tables in a catalog, so that they can be queried by name."""

from collections.abc import Mapping

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from mapwatch.errors import MapwatchError
from mapwatch.spark.errors import cause_of
from mapwatch.warehouse.sql import by_path


def register(spark: SparkSession, schema: str, paths: Mapping[str, str]) -> None:
    """`paths` has each table's location by its name. Registering again changes nothing."""
    quoted = ".".join(
        f"`{part}`" for part in schema.split(".")
    )  # The configuration allows only words.
    try:
        spark.sql(f"CREATE SCHEMA IF NOT EXISTS {quoted}")
        for table, path in paths.items():
            name = f"{quoted}.{table}"
            if not spark.catalog.tableExists(name):
                spark.catalog.createTable(name, path, "delta")
            elif _identity(spark, name) != _identity(spark, by_path(path)):
                raise MapwatchError(
                    f"The tables are published, but {name} in the catalog points somewhere else. "
                    "Drop it there, or set 'catalog' to another schema."
                )
    except (PySparkException, Py4JJavaError) as error:
        raise MapwatchError(
            f"The tables are published, but could not be registered in {schema}: {cause_of(error)}"
        ) from error


def _identity(spark: SparkSession, name: str) -> str:
    return str(spark.sql(f"DESCRIBE DETAIL {name}").select("location").collect()[0][0])
