#!/bin/sh
# Make an environment in the given folder, with the lowest dependencies that setup.py allows.
set -eu
export VIRTUAL_ENV="$1" PATH="$PWD/.venv/bin:$PATH"

uv venv --quiet --clear --python "$(command -v python)" "$1"
uv pip install --quiet --resolution lowest-direct --requirement setup.py
# The test tools must not raise any of them.
uv pip freeze --quiet >"$1/lowest.txt"
uv pip install --quiet --constraint "$1/lowest.txt" --editable '.[test]'
