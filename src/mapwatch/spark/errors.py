"""Spark's errors, as messages that name the file and the cause."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException, PythonException

from mapwatch.errors import InputError


def shown(path: str) -> str:
    """A path as the user would write it: no glob escapes, and no password in an address."""
    return re.sub(r"(?<=://)[^/@:]*:[^/@]*@", "", unescaped(path))


def unescaped(path: str) -> str:
    return re.sub(r"\\(.)", r"\1", path)


def cause_of(error: PySparkException | Py4JJavaError) -> str:
    """The first line of the innermost cause of a Spark error."""
    if isinstance(error, PythonException):
        raised = re.findall(r"^[\w.]+: (?:\[Errno \d+\] )?(.+)", str(error), re.MULTILINE)
        return str(raised[-1]) if raised else "a Python worker failed"
    text = error.getStackTrace() or "" if hasattr(error, "getStackTrace") else str(error)
    causes = re.findall(r"^Caused by: (.*)", text, re.MULTILINE)
    lines = causes or [line for line in str(error).splitlines() if "while calling o" not in line]
    line = lines[-1] if causes else lines[0]
    return re.sub(r"^(: )?([\w.$]+(Exception|Error): )*(\[[A-Z_.]+\] )?| SQLSTATE.*", "", line)


@contextmanager
def refusals(lead: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{lead}: {error}") from None
    except (PySparkException, Py4JJavaError) as error:
        raise damaged_file(error) or InputError(
            f"{lead}: {cause_of(error).rstrip('.')}. Check its location, format and options."
        ) from error


def damaged_file(error: Exception) -> InputError | None:
    """Spark's report of a file that it could not read, as an error for the user."""
    if not isinstance(error, PySparkException | Py4JJavaError):
        return None
    if isinstance(error, PythonException) and f"{InputError.__name__}: " in str(error):
        return InputError(cause_of(error))
    report = r"(?:while reading file|read footer for file:?) (.+?)\.\s"
    if found := re.search(report, str(error)):
        file = shown(unquote(re.sub("^file:/+", "/", found[1])))
        if "CSV header" in cause_of(error):
            return InputError(
                f"Cannot read {file}: its header differs from that of the files beside it, or "
                "names a column twice. Give all of them the same columns, in the same order."
            )
        # The CSV parser reports its limits as the ends of its buffers.
        if limit := re.fullmatch(r"Index (\d+) out of bounds for length \1", cause_of(error)):
            return InputError(
                f"Cannot read {file}: the length of a field, or the number of a row's fields, is "
                f"over {int(limit[1]):,}. Look for an unclosed quote."
            )
        return InputError(
            f"Cannot read {file}: {cause_of(error).rstrip('.')}. Repair, replace or remove it."
        )
    return None
