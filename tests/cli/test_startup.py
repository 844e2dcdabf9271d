import subprocess

import pytest
from small_site import BIN


@pytest.mark.parametrize(
    "words",
    [
        ["sql", "SELECT * FROM runs"],
        ["explain", "{query}"],
        ["report", "--out", "report.html"],
        ["export", "labels", "--out", "labels.parquet"],
    ],
    ids=lambda words: words[0],
)
def test_a_reading_command_loads_neither_spark_nor_pandas(demo, tmp_path, words):
    query = next(iter(demo.rows.values()))["query_ap"]["query"][0].as_py()
    words = [*(word.format(query=query) for word in words), "--conf", demo.conf]
    program = [BIN / "python", "-X", "importtime", BIN / "mapwatch"]
    done = subprocess.run([*program, *words], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-500:]
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"numpy", "pyspark.sql", "pandas.core"} == {"numpy"}
