"""Find a Java that Spark supports. `make setup` runs this file to learn whether to install one."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from mapwatch.errors import SetupError

SUPPORTED = ("17", "21", "25")  # Those that Spark runs on. A cluster seldom has the latest.


def find_java() -> Path:
    """The home of the first supported Java: JAVA_HOME, PATH, then the usual install folders."""
    for launcher in _launchers():
        try:
            shown = subprocess.run(
                [launcher, "-XshowSettings:properties", "-version"], capture_output=True, text=True
            ).stderr
        except OSError:
            continue
        properties = dict(re.findall(r"^\s*(java\.[\w.]+) = (.*)$", shown, re.MULTILINE))
        if properties.get("java.specification.version") in SUPPORTED:
            return Path(properties["java.home"])
    raise SetupError(
        "Spark needs Java 17, 21 or 25, and none was found. Set JAVA_HOME, or run one of:\n"
        "  sudo apt-get install openjdk-25-jre-headless\n"
        f"  conda create -p {Path(sys.prefix, 'java')} -c conda-forge openjdk=25\n"
        "  brew install openjdk@25"
    )


def _launchers() -> Iterator[Path]:
    if home := os.environ.get("JAVA_HOME"):
        yield Path(home, "bin/java")
    if on_path := shutil.which("java"):
        yield Path(on_path)
    yield Path(sys.prefix, "java/bin/java")
    for pattern in (
        "usr/lib/jvm/*/bin/java",
        "opt/homebrew/opt/openjdk*/bin/java",
        "usr/local/opt/openjdk*/bin/java",
        "Library/Java/JavaVirtualMachines/*/Contents/Home/bin/java",
    ):
        yield from sorted(Path("/").glob(pattern))


if __name__ == "__main__":
    try:
        print(find_java())
    except SetupError as error:
        sys.exit(str(error))
