"""The keys of `qrels.options` that say how to read a file."""

from dataclasses import dataclass, fields

from mapwatch.config.sources import Qrels
from mapwatch.errors import ConfigError, suggestion

_SPARK_NAMES = {"delimiter": "sep", "charset": "encoding"}
_NOT_FOR_FILES = ("header", "versionAsOf", "timestampAsOf")


@dataclass(frozen=True)
class Options:
    encoding: str = "utf-8"
    sep: str | None = None
    quote: str = '"'
    sheet: str | None = None
    decimal: str | None = None
    date_format: str | None = None

    @classmethod
    def of(cls, source: Qrels) -> Options:
        known = [field.name for field in fields(cls)]
        named = {_SPARK_NAMES.get(key, key): value for key, value in source.options.items()}
        for key in named.keys() - known:
            if not source.table and key not in _NOT_FOR_FILES:  # A table's options are Spark's.
                raise ConfigError(f"qrels.options: unknown key {key!r}. {suggestion(key, known)}")
            del named[key]
        if named.get("sep") == "\\t":
            named["sep"] = "\t"
        options = cls(**named)
        marks = (options.sep or ",", options.quote)
        if marks[0] == marks[1] or any(len(mark) > 1 or mark in ("\r", "\n") for mark in marks):
            raise ConfigError(
                "qrels.options: sep and quote should each be one character, and differ."
            )
        if options.decimal not in (None, ",", "."):
            raise ConfigError("qrels.options.decimal: should be ',' or '.'.")
        try:
            "a".encode(options.encoding)
        except LookupError:
            raise ConfigError(
                f"qrels.options.encoding: {options.encoding!r} is not an encoding. Use a name "
                "such as windows-1252 or utf-16."
            ) from None
        return options
