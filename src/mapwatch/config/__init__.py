"""The configuration file: its keys, their defaults and the messages for getting them wrong."""

import os
import posixpath
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    ValidationError,
    field_validator,
    model_validator,
)

from mapwatch.config.sources import ANY, REFINEMENTS, Clicks, Impressions, Qrels, Source
from mapwatch.config.values import (
    Count,
    Grade,
    Name,
    Section,
    Share,
    Text,
    Zone,
    known_model,
    locate,
    not_a_flag,
    one_or_several,
    schema_name,
    site_name,
    two_ends,
)
from mapwatch.errors import ConfigError, printable, suggestion
from mapwatch.yaml_file import read_yaml

Denominator = Literal["relevant", "capped"]


class Quality(Section):
    """Thresholds of the quality gate, and files that add checks or change them."""

    max_rejected_share: Share = 0.05
    max_orphan_share: Share = 0.25
    max_unknown_action_share: Share = 0.5
    min_share_of_usual: Share = 0.5
    max_missing_hour_share: Share = 0.5
    min_device_share: Annotated[Share, Field(gt=0)] = 0.05
    suites: Annotated[
        tuple[Annotated[Name, AfterValidator(locate)], ...], BeforeValidator(one_or_several)
    ] = ()


class Alerts(Section):
    """When a change is an alert, and where alerts go."""

    destinations: Annotated[tuple[Name, ...], BeforeValidator(one_or_several)] = Field(
        default=(), repr=False
    )
    min_effect: Annotated[Share, Field(lt=1)] = 0.01
    false_alarm_rate: Annotated[Share, Field(gt=0, le=0.2)] = 0.008
    lookback_days: Annotated[Count, Field(le=56)] = 7
    adjust_for: Annotated[tuple[Name, ...], BeforeValidator(one_or_several)] = ()
    prometheus_file: Annotated[Name, AfterValidator(locate)] | None = None
    pushgateway: Name | None = Field(default=None, repr=False)


class File(NamedTuple):
    path: str
    content: bytes


class Config(Section):
    """A whole configuration. docs/configuration.md describes every key."""

    warehouse: Annotated[Name, AfterValidator(locate)]
    name: Annotated[Name, AfterValidator(site_name)] | None = None
    impressions: Impressions
    clicks: Clicks | None = None
    qrels: Qrels | None = None
    k: Count | None = 10
    min_grade: Grade = 1.0
    grade_scale: Annotated[tuple[Grade, Grade], BeforeValidator(two_ends)] | None = None
    denominator: Denominator = "relevant"
    click_model: Annotated[str, AfterValidator(known_model)] = "mixture"
    window_days: Annotated[Count, Field(le=366)] = 14
    timezone: Zone = "UTC"
    log_timezone: Zone | None = None
    segments: tuple[Name, ...] = ()
    late_days: Annotated[int, Field(ge=0, le=14), BeforeValidator(not_a_flag)] = 3
    catalog: Annotated[Name, AfterValidator(schema_name)] | None = None
    control_arm: Name = "control"
    alerts: Alerts = Alerts()
    quality: Quality = Quality()
    spark: dict[str, Text] = Field(default={}, repr=False)
    _file: File | None = PrivateAttr(None)

    @field_validator("segments")
    @classmethod
    def _reportable(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        allowed = {"device", "arm", "ranker", *REFINEMENTS}
        for name in names:
            if name in {*Impressions.REQUIRED, *Impressions.OPTIONAL} - allowed:
                raise ValueError(f"{name!r} cannot be a segment. Name a column of categories.")
        return tuple(dict.fromkeys(names))

    @field_validator("spark")
    @classmethod
    def _spark_keys(cls, settings: dict[str, str]) -> dict[str, str]:
        """`driver.memory` is short for `spark.driver.memory`; Spark would ignore it otherwise."""
        return {f"spark.{key.removeprefix('spark.')}": value for key, value in settings.items()}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.clicks is None and self.qrels is None:
            raise ValueError("labels need a source. Add 'qrels', 'clicks' or both.")
        for name in set(self.alerts.adjust_for) - (set(self.segments) - {"arm", "ranker"}):
            raise ValueError(
                f"alerts.adjust_for: {name!r} must be one of 'segments', and no arm or ranker."
            )
        for name, value in self.impressions.defaults.items():
            if name in self.segments and value != ANY:
                raise ValueError(
                    f"impressions.defaults: {name!r} is a segment, so all its values are scored. "
                    "Remove it from one of the two."
                )
        if self.grade_scale and not self.grade_scale[0] < self.grade_scale[1]:
            raise ValueError("grade_scale: give the lowest grade first, as in [1, 5].")
        for source in filter(None, (self.impressions, self.clicks, self.qrels)):
            known = self.columns_of(source)
            for ours in source.columns.keys() - set(known):
                raise ValueError(
                    f"{source.NAME}.columns: unknown column {ours!r}; mapwatch's name goes on the "
                    f"left and yours on the right. {suggestion(ours, known)}"
                )
        return self

    def columns_of(self, source: Source) -> tuple[str, ...]:
        """Every column that mapwatch would use from a source."""
        segments = self.segments if source is self.impressions else ()
        return tuple(dict.fromkeys((*source.REQUIRED, *source.OPTIONAL, *segments)))

    @property
    def file(self) -> File | None:
        """What it was read from, if anything."""
        return self._file

    @property
    def site(self) -> str:
        """What alerts and metrics call the site: `name`, or else the warehouse's folder."""
        folder = posixpath.basename(posixpath.normpath(self.warehouse))
        return self.name or printable(folder.rpartition("@")[2])  # A bucket may follow a login.

    @property
    def categories(self) -> tuple[str, ...]:
        """What a search is filed under. The arm and the ranker are kept even if not segments."""
        return tuple(dict.fromkeys((*self.reported, "ranker")))

    @property
    def reported(self) -> tuple[str, ...]:
        """The categories with figures for each value, which must therefore have few values."""
        return tuple(dict.fromkeys(("device", "arm", *self.segments)))

    @property
    def refinements(self) -> tuple[str, ...]:
        """The columns in which a search must have the default. A segment keeps all its values."""
        defaults = self.impressions.defaults
        return tuple(n for n in REFINEMENTS if n not in self.segments and defaults.get(n) != ANY)

    @property
    def label_sources(self) -> tuple[str, ...]:
        present = {"merged": True, "editorial": self.qrels, "clicks": self.clicks}
        return tuple(name for name, source in present.items() if source)


def parse_config(settings: Mapping[str, Any], folder: str | os.PathLike[str] = ".") -> Config:
    """Check settings given as a mapping. Relative paths start at `folder`."""
    try:
        return Config.model_validate(settings, context={"folder": folder})
    except ValidationError as error:
        raise ConfigError("\n".join(map(_describe, error.errors()))) from None


def load_config(path: Config | str | os.PathLike[str]) -> Config:
    """Read a YAML configuration. `${NAME}` in a value comes from the environment."""
    if isinstance(path, Config):
        return path
    file = Path(path)
    settings, as_written = read_yaml(file)
    try:
        config = parse_config(settings, file.parent)
        config._file = File(str(file.absolute()), file.read_bytes())
        return config
    except ConfigError as error:
        message = str(error)
    for value, written in as_written.items():
        message = message.replace(repr(value), repr(written))
    raise ConfigError(f"{file}: {message}")


def _describe(error: Mapping[str, Any]) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "missing":
        return f"the key '{key}' is missing. Add it."
    if error["type"] == "value_error":
        problem = str(error["ctx"]["error"])
    elif error["type"] == "tuple_type":
        problem = f"expected a list, such as [{error['input']!r}]."
    elif {"options", "spark"} & {*error["loc"]}:  # These may hold secrets.
        problem = f"{error['msg'].removeprefix('Input ')}."
    elif isinstance(error["input"], Mapping):
        problem = f"{error['msg'].removeprefix('Input ')}, not a nested section."
    else:
        problem = f"{error['msg'].removeprefix('Input ')}, not {error['input']!r}."
    return f"{key}: {problem}" if key else problem
