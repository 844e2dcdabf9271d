#!/bin/sh
# Install what `make test-cluster` starts, each apart from the others, under .venv/tools.
set -eu
tools="$PWD/.venv/tools"

if [ ! -x "$tools/s3/bin/weed" ]; then
  conda=$(command -v micromamba || command -v mamba || command -v conda) ||
    { echo "The S3 test needs SeaweedFS from conda-forge. Install micromamba first." >&2; exit 1; }
  "$conda" create --yes --quiet --prefix "$tools/s3" --override-channels --channel conda-forge \
    seaweedfs >/dev/null
fi

[ -d "$tools/s3-jars" ] || .venv/bin/python - "$tools/s3-jars" <<'PYTHON'
import sys
from pathlib import Path

from mapwatch.spark.jars import fetch

fetch(Path("tests/cluster/s3-jars.xml").absolute(), Path(sys.argv[1]))
PYTHON

install_airflow() {
  folder="$tools/$1" && shift
  [ -x "$folder/bin/airflow" ] && return
  .venv/bin/python -m venv --without-pip "$folder"
  .venv/bin/uv pip install --quiet --python "$folder/bin/python" "$@"
}
install_airflow airflow 'apache-airflow>=3.1,<4'
# With the libraries of its time: under today's, it cannot start a task.
install_airflow airflow-3.0 'apache-airflow~=3.0.0' --exclude-newer 2025-09-01
