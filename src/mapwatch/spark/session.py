"""Start Spark for a command, or borrow the caller's session for the length of a run."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from mapwatch.errors import SetupError
from mapwatch.spark.jars import delta_jars
from mapwatch.spark.java import find_java
from mapwatch.spark.package import ship

NANOS_AS_NUMBERS = "spark.sql.legacy.parquet.nanosAsLong"

_GIB = 2**30
_DELTA = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
}
_JVM = (
    "-Duser.timezone=UTC",
    "-XX:+UseParallelGC",
    *(["-XX:+UseTransparentHugePages"] if sys.platform == "linux" else []),
    # Twenty times the defaults, so that the optimising compiler spends its time on the loops over
    # rows and not on Spark's planner.
    "-XX:Tier4InvocationThreshold=100000",
    "-XX:Tier4MinInvocationThreshold=12000",
    "-XX:Tier4CompileThreshold=300000",
    "-XX:Tier4BackEdgeThreshold=800000",
)
_EMBEDDED = {
    "spark.ui.enabled": "false",
    "spark.buffer.size": "1048576",
    "spark.python.daemon.module": "mapwatch.spark.daemon",
    # Loopback TCP can stall for good when the JVM and a worker both have full buffers to send.
    "spark.python.unix.domain.socket.enabled": "true",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.sql.catalogImplementation": "in-memory",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.databricks.delta.writeChecksumFile.enabled": "false",
    "spark.sql.icu.caseMappings.enabled": "false",
    "spark.driver.defaultJavaOptions": " ".join(_JVM),
}
# What a run depends on, whatever the platform's or the caller's defaults are.
_DURING_A_RUN = {
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    NANOS_AS_NUMBERS: "true",  # Otherwise Spark refuses the times that pandas writes.
    # With pruning, a CSV row that has too many fields is not noticed.
    "spark.sql.csv.parser.columnPruning.enabled": "false",
    "spark.sql.sources.partitionColumnTypeInference.enabled": "false",
    "spark.sql.execution.arrow.useLargeVarTypes": "false",
    # At any other limit Spark measures the whole batch again after each row.
    "spark.sql.execution.arrow.maxBytesPerBatch": str(2**31 - 1),
}


def start_spark(
    settings: Mapping[str, str] | None = None, *, verbose: bool = False
) -> SparkSession:
    """A session with Delta: spark-submit's if it launched us, or else one of our own."""
    settings = settings or {}
    if "PYSPARK_GATEWAY_PORT" in os.environ:
        SparkContext._ensure_initialized()  # Lets SparkConf see what spark-submit was given.
        given = dict(SparkConf().getAll())
        ours = {key: value for key, value in {**_DELTA, **settings}.items() if key not in given}
        if not verbose:
            ours.setdefault("spark.log.level", "ERROR")
        return _session(ours)

    os.environ["JAVA_HOME"] = str(find_java())
    options = {**_DELTA, "spark.ui.showConsoleProgress": "false"}
    if settings.get("spark.master", "local").startswith("local"):
        options |= _EMBEDDED | _sized_to_machine()
        os.environ["PYSPARK_PYTHON"] = sys.executable
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    options |= settings
    jars = [*map(str, delta_jars()), settings.get("spark.jars")]
    options["spark.jars"] = ",".join(filter(None, jars))
    with tempfile.TemporaryFile() as log, ExitStack() as quiet:
        if not verbose:
            quiet.enter_context(_children_write_to(log))
        try:
            return _session(options)
        except (PySparkException, Py4JError) as error:
            log.seek(0)
            lines = (log.read().decode(errors="replace") or str(error)).splitlines()
            causes = [line for line in lines if "Exception" in line or "Error" in line]
            raise SetupError(
                f"Spark did not start: {(causes or lines)[0].strip()}\n"
                "Check the 'spark' settings, or add --verbose for Spark's own output."
            ) from error


def _session(options: Mapping[str, str]) -> SparkSession:
    return SparkSession.builder.appName("mapwatch").config(map=dict(options)).getOrCreate()


def _sized_to_machine() -> dict[str, str]:
    """A third of the memory for the heap, and 1.5 GiB of the rest for each core's Python worker."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):  # No container, or no limit on it.
            memory = min(memory, int(Path(limit).read_text()))
    heap = max(memory // 3, _GIB)
    usable = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    cores = max(1, min(usable, int((memory - heap) / (1.5 * _GIB))))
    return {
        "spark.master": f"local[{cores}]",
        "spark.driver.memory": f"{heap // 2**20}m",
        "spark.sql.shuffle.partitions": str(cores),
    }


@contextmanager
def _children_write_to(log: IO[bytes]) -> Iterator[None]:
    """Processes started in here keep `log` as their output. Some JVM notices have no off switch."""
    sys.stdout.flush()
    sys.stderr.flush()
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    try:
        for stream in saved:
            os.dup2(log.fileno(), stream)
        yield
    finally:
        for stream, copy in saved.items():
            os.dup2(copy, stream)
            os.close(copy)


@contextmanager
def setting(spark: SparkSession, key: str, value: str) -> Iterator[None]:
    before = spark.conf.get(key, None)
    spark.conf.set(key, value)
    try:
        yield
    finally:
        if before is None:
            spark.conf.unset(key)
        else:
            spark.conf.set(key, before)


@contextmanager
def borrowed(spark: SparkSession, log_timezone: str) -> Iterator[None]:
    """Apply the settings that a run relies on, and hand the session back as it was."""
    with ExitStack() as restore:
        for key, value in {**_DURING_A_RUN, "spark.sql.session.timeZone": log_timezone}.items():
            restore.enter_context(setting(spark, key, value))
        # Left alone, local workers run whichever python3 is on PATH, which may lack mapwatch.
        context = getattr(spark, "_sc", None)
        if context and not re.match(r"local($|\[)", context.master):
            ship(context)
        elif context and "PYSPARK_PYTHON" not in os.environ:
            restore.callback(setattr, context, "pythonExec", context.pythonExec)
            context.pythonExec = sys.executable
        yield
