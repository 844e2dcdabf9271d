"""The checks of each suite: those in `suites/`, with the user's files laid over them."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import resources
from itertools import takewhile
from pathlib import Path
from typing import Any

from mapwatch.config import Quality
from mapwatch.errors import ConfigError, suggestion
from mapwatch.quality import facts
from mapwatch.quality.usual import usual_facts
from mapwatch.sources import defaults
from mapwatch.warehouse.tables import MAP_DAILY
from mapwatch.yaml_file import parse_yaml

SUITES = ("input", "usual", "output", "map_daily")
_KEYS = {"expect": str, "with": dict, "where": dict, "severity": str, "message": str}
_COLUMN_KEYS = ("column", "column_A", "column_B", "column_list")
_LABELS = ("label_source", "frequency", "device")


@dataclass(frozen=True)
class Check:
    name: str
    expect: str = ""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    where: Mapping[str, str] = field(default_factory=dict)
    severity: str = "block"
    message: str = ""

    @property
    def columns(self) -> list[str]:
        named = filter(None, map(self.arguments.get, _COLUMN_KEYS))
        return [name for each in named for name in (each if isinstance(each, list) else [each])]

    @property
    def rule(self) -> str:
        """The check in one line."""
        rest = dict(self.arguments)
        text = f"{self.expect}({', '.join(f'{key}={value}' for key, value in rest.items())})"
        column, low, high = (rest.pop(key, None) for key in ("column", "min_value", "max_value"))
        if self.expect == "expect_column_values_to_be_between" and not rest:
            text = f"{column} >= {low}" if high is None else f"{column} <= {high}"
            text = text if None in (low, high) else f"{low} <= {text}"
        picked = " and ".join(f"{column} is {value}" for column, value in self.where.items())
        return f"{text} where {picked}" if picked else text

    def expectation(self) -> Any:
        # Takes seconds, which a run that stops early need not pay.
        from great_expectations.expectations.registry import get_expectation_impl

        return get_expectation_impl(self.expect)(**self.arguments, meta={"check": self.name})


def limits(settings: Quality) -> dict[str, float]:
    """What a check may name as `{$PARAMETER: name}`, and a message as `{name}`."""
    shares = settings.model_dump(exclude={"suites"})
    return {**shares, "max_category_values": facts.MAX_CATEGORY_VALUES}


def load_checks(settings: Quality) -> dict[str, list[Check]]:
    """Raises `ConfigError` for a file of the user's that could not be run as written."""
    parameters = limits(settings)
    suites = {
        suite: {name: _amend(Check(name), keys, parameters) for name, keys in _shipped(suite)}
        for suite in SUITES
    }
    for file in settings.suites:
        for suite, entries in _sections(Path(file)).items():
            for name, keys in entries.items():
                try:
                    suites[suite][name] = _users(suite, name, keys, suites[suite], parameters)
                except ValueError as error:
                    raise ConfigError(f"{file}: {suite}.{name}: {error}") from None
    return {
        suite: [check for check in checks.values() if check.severity != "off"]
        for suite, checks in suites.items()
    }


@cache
def _shipped(suite: str) -> list[tuple[str, dict[str, Any]]]:
    # On a cluster, the package may be in a zip.
    with resources.as_file(resources.files(__package__) / "suites" / f"{suite}.yaml") as file:
        return list(parse_yaml(file, "suite").items())


def _sections(file: Path) -> dict[str, dict[str, Any]]:
    content = parse_yaml(file, "quality suite") or {}
    if not isinstance(content, dict):
        raise ConfigError(f"{file}: expected suites as headings, such as 'input:'.")
    for suite, entries in content.items():
        _require(suite, SUITES, "suite", f"{file}: ")
        if not isinstance(entries, dict | None):
            raise ConfigError(f"{file}: {suite}: expected checks by name, such as 'my_check:'.")
    return {
        suite: {str(name): keys for name, keys in (entries or {}).items()}
        for suite, entries in content.items()
    }


def _amend(check: Check, keys: Mapping[str, Any], parameters: Mapping[str, float]) -> Check:
    """`with` adds to the check's arguments, unless the expectation is another one."""
    arguments = dict(check.arguments) if keys.get("expect", check.expect) == check.expect else {}
    for key, value in keys.get("with", {}).items():
        if isinstance(value, dict) and "$PARAMETER" in value:
            _require(value["$PARAMETER"], parameters, "parameter")
            value = parameters[value["$PARAMETER"]]
        arguments[key] = value
    others = {key: value for key, value in keys.items() if key != "with"}
    return replace(check, arguments=arguments, **others)


def _users(
    suite: str, name: str, keys: Any, known: Mapping[str, Check], parameters: Mapping[str, float]
) -> Check:
    if not isinstance(keys, dict):
        raise ValueError("expected keys such as 'expect: ...' or 'severity: warn'.")
    for key, value in keys.items():
        _require(key, _KEYS, "key")
        if not isinstance(value, _KEYS[key]):
            raise ValueError(f"{key} must be {'text' if _KEYS[key] is str else 'keys and values'}.")
    if name not in known and "expect" not in keys:
        raise ValueError(f"no such check, and a new one needs 'expect'. {suggestion(name, known)}")
    check = known.get(name, Check(name))
    if check.severity == "stop":
        raise ValueError("this check guards the tables themselves, and cannot be changed.")
    check = _amend(check, keys, parameters)
    _require(check.severity, ("block", "warn", "off"), "severity")
    _try_expectation(check)
    _try_names(suite, check, parameters)
    return check


def _try_expectation(check: Check) -> None:
    from great_expectations.expectations import registry

    _require(check.expect, registry.list_registered_expectation_implementations(), "expectation")
    for key in ("min_value", "max_value"):  # Great Expectations would take any text for a date.
        if not isinstance(check.arguments.get(key), int | float | None):
            raise ValueError(f"{key} must be a number, such as 0.05.")
    try:
        check.expectation()
    except Exception as error:
        fault: Any = (
            error.errors()[0] if hasattr(error, "errors") else {"loc": ["with"], "msg": error}
        )
        where = str(fault["loc"][0]).replace("__root__", "with")
        raise ValueError(f"{check.expect} refuses {where!r}: {fault['msg']}.") from None


def _try_names(suite: str, check: Check, parameters: Mapping[str, float]) -> None:
    figures = figures_of(suite)
    # The columns from baseline_date on are filled in after the gate.
    columns = list(figures or takewhile(lambda name: name != "baseline_date", MAP_DAILY.columns))
    for column in check.columns:
        _require(column, columns, "column")
    for column, value in check.where.items():
        if figures:
            raise ValueError("'where' picks rows of map_daily, and this suite has only one row.")
        _require(column, _LABELS, "column under 'where'")
        if not isinstance(value, str):
            raise ValueError(f"where.{column} must be one text.")
    words = {name: 0 if value is None else value for name, value in facts.plain(figures).items()}
    words |= {**parameters, "value": 0.0}
    try:
        check.message.format_map(words)
    except KeyError as error:
        _require(error.args[0], words, "figure in the message")
    except (ValueError, TypeError, AttributeError, IndexError) as error:
        raise ValueError(f"the message cannot be filled in: {error}.") from None


def figures_of(suite: str) -> facts.Facts:
    """The suite's figures for a day with no rows, which have every name."""
    sorted_day = defaults.as_counts(defaults.PLAIN)
    if suite == "input":
        return facts.input_facts(sorted_day, facts.NO_CATEGORIES, lambda log: 0)
    if suite == "output":
        return facts.output_facts(Counter(), MAP_DAILY.rows([]), has_qrels=False)
    return usual_facts(sorted_day, [], 1) if suite == "usual" else {}


def _require(word: object, known: Collection[str], kind: str, file: str = "") -> None:
    if not isinstance(word, str) or word not in known:
        problem = f"{file}unknown {kind} {word!r}. {suggestion(str(word), known)}"
        raise ConfigError(problem) if file else ValueError(problem)
