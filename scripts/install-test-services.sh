#!/bin/sh
# Install what `make test-cluster` starts, each apart from the others, under .venv/tools.
set -eu
tools="$PWD/.venv/tools"

from_conda() {
  conda=$(command -v micromamba || command -v mamba || command -v conda) ||
    { echo "These tests need $2 from conda-forge. Install micromamba first." >&2; exit 1; }
  "$conda" create --yes --quiet --prefix "$tools/$1" --override-channels --channel conda-forge \
    "$2" >/dev/null
}
[ -x "$tools/s3/bin/weed" ] || from_conda s3 seaweedfs
[ -x "$tools/python-3.12/bin/python" ] || from_conda python-3.12 python=3.12

[ -d "$tools/s3-jars" ] || .venv/bin/python - "$tools/s3-jars" <<'PYTHON'
import sys
from pathlib import Path

from mapwatch.spark.jars import fetch

fetch(Path("tests/cluster/s3-jars.xml").absolute(), Path(sys.argv[1]))
PYTHON

install_airflow() {
  folder="$tools/$1" python=$2 && shift 2
  [ -x "$folder/bin/airflow" ] && return
  "$python" -m venv --without-pip "$folder"
  .venv/bin/uv pip install --quiet --python "$folder/bin/python" "$@"
}
install_airflow airflow .venv/bin/python 'apache-airflow>=3.4,<4'
# With the Python and the libraries of its time: under today's, it cannot start a task.
install_airflow airflow-3.0 "$tools/python-3.12/bin/python" 'apache-airflow~=3.0.0' \
  --exclude-newer 2025-09-01
