"""The sections that say where the inputs are and how to read them."""

import datetime as dt
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self, get_args

from pydantic import (
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from mapwatch.config.values import (
    Count,
    Name,
    Pattern,
    Section,
    Text,
    dated,
    not_a_flag,
    one_or_several,
)
from mapwatch.errors import suggestion

Format = Literal["parquet", "delta", "csv", "tsv", "json", "ubi"]
Action = Literal["click", "favorite", "add_to_cart", "purchase", "dislike", "ignore"]
Names = Annotated[tuple[Name, ...], BeforeValidator(one_or_several)]

# The impression columns by which a user turns from the default list, and the `defaults` value
# that keeps every search.
REFINEMENTS = ("sort", "filters")
ANY = "any"
MAX_UNPACK_RATIO = 300
_UBI_NOT_FEEDBACK = (
    *("impression", "search", "on_search", "view", "view_search_results", "watch", "page_exit"),
    *("hover", "product_hover", "product_sort", "brand_filter", "type_filter", "global_click"),
    "declined_product",
)


class Source(Section):
    """Where one input lives and how to read it."""

    NAME: ClassVar[str]
    REQUIRED: ClassVar[tuple[str, ...]]
    OPTIONAL: ClassVar[tuple[str, ...]]

    path: Pattern | None = None
    table: Name | None = None
    format: Format | None = None
    options: dict[str, Text] = Field(default={}, repr=False)
    columns: dict[str, Name] = Field(default={})

    @field_validator("format", mode="before")
    @classmethod
    def _format_alias(cls, name: object) -> object:
        return "json" if name in ("jsonl", "ndjson") else name

    @model_validator(mode="after")
    def _one_location(self) -> Self:
        if (self.path is None) == (self.table is None):
            raise ValueError("give either 'path' or 'table'")
        if self.table and self.format == "ubi":
            raise ValueError("format 'ubi' reads JSON files. Give 'path', or map 'columns' instead")
        return self

    @property
    def is_dated(self) -> bool:
        return "{date}" in (self.path or "")

    def path_on(self, date: dt.date) -> str | None:
        return self.path and dated(self.path, date)


class LogSource(Source):
    max_unpack_ratio: Count = MAX_UNPACK_RATIO


class Impressions(LogSource):
    NAME = "impressions"
    REQUIRED = ("search_id", "timestamp", "query")
    OPTIONAL = (
        *("doc_ids", "doc_id", "position", "offset", "device", "user_agent"),
        *("session_id", "user_id", "arm", "ranker", *REFINEMENTS),
    )

    first_position: Annotated[int, Field(ge=0, le=1), BeforeValidator(not_a_flag)] = 1
    list_separator: Name | None = None
    devices: dict[Text, Name] = Field(default={})
    max_searches_per_user: Count = 1000
    shared_user_ids: Names | None = Field(default=None, repr=False)
    client_agents: Names | None = None
    defaults: dict[Text, Text] = Field(default={})

    @field_validator("defaults")
    @classmethod
    def _of_refinements(cls, defaults: dict[str, str]) -> dict[str, str]:
        for name in defaults.keys() - {*REFINEMENTS}:
            raise ValueError(f"unknown column {name!r}. {suggestion(name, REFINEMENTS)}")
        return defaults

    @model_serializer(mode="wrap")
    def _as_recorded(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Runs tell configurations apart by these keys, and older records have no `defaults`."""
        return {key: value for key, value in dump(self).items() if key != "defaults" or value}


class Clicks(LogSource):
    NAME = "clicks"
    REQUIRED = ("search_id", "doc_id", "timestamp")
    OPTIONAL = ("dwell_seconds", "action")

    actions: dict[Text, Action] = Field(default={})

    @property
    def meanings(self) -> dict[str, Action]:
        """What each action name, in lower case, stands for. No name is a click."""
        built_in: dict[str, Action] = {name: name for name in get_args(Action)}
        if self.format == "ubi":
            built_in |= dict.fromkeys(_UBI_NOT_FEEDBACK, "ignore")
            built_in["item_click"] = "click"
        theirs = {name.strip().lower(): ours for name, ours in self.actions.items()}
        return {"": "click", **built_in, **theirs}


class QrelsPaths(NamedTuple):
    judgments: tuple[str, ...]
    updates: str | None
    topics: str | None


class Qrels(Source):
    NAME = "qrels"
    REQUIRED = ("query", "doc_id", "grade")
    OPTIONAL = ("judged_at",)

    format: Literal["parquet", "delta", "csv", "tsv", "json", "xlsx", "trec"] | None = None  # type: ignore[assignment]
    more_paths: tuple[Pattern, ...] = ()
    updates: Pattern | None = None
    topics: Pattern | None = None
    grades: dict[Text, float | None] = Field(default={})
    raters: tuple[Name, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _path_may_be_a_list(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and isinstance(paths := data.get("path"), list | tuple):
            return {**data, "path": next(iter(paths), None), "more_paths": paths[1:]}
        return data

    def paths_on(self, date: dt.date) -> QrelsPaths:
        paths = filter(None, (self.path, *self.more_paths))
        others = (path and dated(path, date) for path in (self.updates, self.topics))
        return QrelsPaths(tuple(dict.fromkeys(dated(path, date) for path in paths)), *others)
