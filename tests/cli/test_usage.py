"""An old Typer beside a new Click fails at these, and at nothing else."""

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from mapwatch.cli import app


@pytest.mark.parametrize("command", get_command(app).commands)
def test_every_command_has_help(command):
    done = CliRunner().invoke(app, [command, "--help"], prog_name="mapwatch")
    assert (done.exit_code, done.output.split()[:3]) == (0, ["Usage:", "mapwatch", command])


@pytest.mark.parametrize(("command", "missing"), [("run", "--conf"), ("score", "QRELS")])
def test_a_missing_argument_is_named(command, missing):
    done = CliRunner().invoke(app, [command])
    assert done.exit_code == 2
    assert missing in done.output.splitlines()[-1]
