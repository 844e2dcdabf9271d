"""Time a command as a whole process, with everything that it starts."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

MAPWATCH = Path(sys.executable).with_name("mapwatch")


@dataclass
class Measured:
    """Memory is the most that was resident at one sampling, in MB."""

    seconds: float = 0.0
    memory: float = 0.0  # Of all the processes together.
    own_memory: float = 0.0  # Of the command itself, which for a Spark job is the Python driver.
    worker_memory: float = 0.0  # Of its largest Python child.
    output: str = ""


def measure(*command, cwd=None, code=0):
    found, started = Measured(), time.perf_counter()
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as messages:
        child = psutil.Popen(list(map(str, command)), cwd=cwd, stdout=output, stderr=messages)
        while (ended := _wait(child, time.perf_counter() - started)) is None:
            with suppress(psutil.Error):  # A process ended meanwhile.
                _sample(child, found)
        found.seconds = time.perf_counter() - started
        output.seek(0)
        messages.seek(0)
        if ended != code:
            sys.exit(f"{command} failed:\n{messages.read()[-3000:]}")
        found.output = output.read()
    return found


def _wait(child, elapsed):
    """Short commands are sampled often, and long ones are disturbed little."""
    with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
        return child.wait(min(0.02 + elapsed / 50, 0.5))
    return None


def _sample(child, found):
    own = child.memory_info().rss / 1e6
    others = [(p.name(), p.memory_info().rss / 1e6) for p in child.children(recursive=True)]
    found.own_memory = max(found.own_memory, own)
    found.memory = max(found.memory, own + sum(size for _, size in others))
    found.worker_memory = max([found.worker_memory, *(mb for name, mb in others if name != "java")])


def table(*headings):
    """Begin a Markdown table. Returns the function that adds a row."""

    def row(*cells):
        print(f"| {' | '.join(map(str, cells))} |", flush=True)

    print()
    row(*headings)
    print("|---" * len(headings) + "|")
    return row
