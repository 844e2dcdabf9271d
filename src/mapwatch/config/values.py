"""The kinds of value that a configuration holds, and how each is checked."""

import datetime as dt
import pkgutil
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

from mapwatch.errors import suggestion

_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:/")
_LONGEST_NAME = 100


def _folder(info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", ".")).absolute()


def _is_complete(path: str) -> bool:
    return bool(_URI.match(path)) or Path(path).expanduser().is_absolute()


def locate(path: str, info: ValidationInfo) -> str:
    return path if _URI.match(path) else str(_folder(info) / Path(path).expanduser())


def _locate_pattern(path: str, info: ValidationInfo) -> str:
    """A source's path is a glob, but the name of the folder that it starts from is not."""
    if _is_complete(path):
        return locate(path, info)
    return re.sub(r"[\[\]{}*?]", r"\\\g<0>", str(_folder(info))) + "/" + path


def dated(path: str, date: dt.date) -> str:
    return path.replace("{date}", date.isoformat())


def _known_zone(name: str) -> str:
    if name not in (zones := available_timezones()):
        hint = suggestion(name, zones)
        hint = hint if hint.startswith("Did") else "Use an IANA name, such as 'Europe/Berlin'."
        raise ValueError(f"{name!r} is not a time zone. {hint}")
    return name


def known_model(name: str) -> str:
    files = pkgutil.iter_modules([str(Path(__file__).parents[1] / "labels" / "models")])
    if name not in (models := [file.name for file in files]):
        raise ValueError(f"{name!r} is not a click model. {suggestion(name, models)}")
    return name


def schema_name(name: str) -> str:
    if not re.fullmatch(r"\w+(\.\w+)?", name, re.ASCII):
        raise ValueError(f"{name!r} is not a schema. Write it as search or as main.search.")
    return name


def site_name(name: str) -> str:
    if not name.strip() or not name.isprintable() or len(name) > _LONGEST_NAME:
        raise ValueError(f"expected one line of up to {_LONGEST_NAME} characters, such as shop-de")
    return name.strip()


def two_ends(scale: object) -> object:
    if not isinstance(scale, list | tuple) or len(scale) != 2:
        raise ValueError("expected the lowest and the highest grade, such as [1, 5]")
    return scale


def _as_text(value: object) -> object:
    """YAML types `true` and `8`, but Spark takes every setting as text."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float | Path) else value


def one_or_several(value: object) -> object:
    return [value] if isinstance(value, str | Path) else value


def not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


Text = Annotated[str, BeforeValidator(_as_text)]
Name = Annotated[str, Field(min_length=1), BeforeValidator(_as_text)]
Pattern = Annotated[Name, AfterValidator(_locate_pattern)]
Zone = Annotated[str, AfterValidator(_known_zone)]
Count = Annotated[int, Field(ge=1), BeforeValidator(not_a_flag)]
Grade = Annotated[float, BeforeValidator(not_a_flag)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(not_a_flag)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, cls):
            return data
        if not isinstance(data, Mapping):
            example = next(iter(cls.model_fields))
            raise ValueError(f"expected keys such as '{example}: ...'")
        for key in data:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggestion(str(key), cls.model_fields)}")
        # A heading whose keys are all commented out is null in YAML. Only `k` has a use for null.
        return {key: value for key, value in data.items() if value is not None or key == "k"}
