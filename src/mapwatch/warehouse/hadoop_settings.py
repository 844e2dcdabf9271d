"""The Hadoop settings that the job's Spark would have, found without a JVM."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from xml.etree import ElementTree

from mapwatch.errors import ConfigError

_PREFIX = "spark.hadoop."


def hadoop_settings(spark: Mapping[str, str]) -> dict[str, str]:
    """The configuration's `spark` section, over spark-defaults.conf, over core-site.xml."""
    home = os.environ.get("SPARK_HOME")
    of_spark = os.environ.get("SPARK_CONF_DIR") or (home and f"{home}/conf")
    class_path = (of_spark, os.environ.get("HADOOP_CONF_DIR"), os.environ.get("YARN_CONF_DIR"))
    settings: dict[str, str] = {}
    if site := next(_readable("core-site.xml", *class_path), None):
        settings |= _properties(site)
    for file in _readable("spark-defaults.conf", of_spark):
        lines = re.findall(r"(?m)^\s*([^\s=:#]+)[ \t=:]+(.*)", file.read_text(errors="replace"))
        spark = dict(lines) | dict(spark)
    settings |= {k.removeprefix(_PREFIX): v for k, v in spark.items() if k.startswith(_PREFIX)}

    def variable(match: re.Match[str]) -> str:
        known = os.environ if match[1] else settings
        return known.get(match[2], match[0] if match[3] is None else match[3])

    reference = re.compile(r"\$\{(env\.)?([^}:]+)(?::-([^}]*))?\}")
    return {key: reference.sub(variable, value).strip() for key, value in settings.items()}


def _readable(name: str, *folders: str | None) -> Iterator[Path]:
    files = (Path(folder, name) for folder in folders if folder)
    return (file for file in files if os.access(file, os.R_OK))


def _properties(file: Path) -> dict[str, str]:
    try:
        found = ElementTree.parse(file).iter("property")
    except ElementTree.ParseError as error:
        raise ConfigError(f"{file} is not valid XML: {error}. Mend it.") from None
    return {each.findtext("name", "").strip(): each.findtext("value", "") for each in found}
