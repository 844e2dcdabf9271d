"""What `mapwatch check` prints."""

from collections import Counter
from collections.abc import Iterator

from mapwatch.cli.tables import plain_console, table_of
from mapwatch.config import Config
from mapwatch.errors import printable, quoted
from mapwatch.preview import Example, Preview
from mapwatch.quality.facts import under
from mapwatch.quality.gate import Outcome
from mapwatch.sources import defaults

_RESULTS_SHOWN = 10


def print_preview(preview: Preview, config: Config) -> None:
    console, counts = plain_console(), Counter(preview.counts)
    lines = [f"Inputs for {preview.date} ({config.timezone})"]
    for log, columns in preview.columns.items():
        names = (
            ours if ours == theirs else f"{ours} = {theirs}" for ours, theirs in columns.items()
        )
        lines += ["", f"{log}: {preview.locations[log]}"]
        lines += [f"  columns: {', '.join(names) or 'no files for this date'}"]
        lines += _accounts(preview, counts, log)
        if log == "impressions" and counts["shared_ids"]:
            lines += [f"  user ids taken to be shared by many people: {counts['shared_ids']:,}"]
        if log == "impressions":
            lines += [f"  {line}" for line in defaults.account(counts)]
    if config.qrels:
        lines += ["", "qrels:", *_accounts(preview, counts, "qrels")]
        lines += _overlap(counts) if counts["labels.rows"] else ()
    if preview.examples:
        lines += ["", f"Of {counts['searches']:,} searches (rank:document, * is a click):"]
        lines += map(_example, preview.examples)
    console.print(*map(printable, lines), "", sep="\n")

    table = table_of("check", "value", "threshold", "result")
    # The checks that guard against mapwatch's own bugs tell a user nothing while they pass.
    shown = [o for o in preview.outcomes if o.severity != "stop" or o.is_fault]
    for outcome in shown:
        figures = map(_figure, (outcome.value, outcome.threshold))
        table.add_row(printable(f"{outcome.suite}.{outcome.check}"), *figures, _result(outcome))
    console.print(table)
    console.print(f"{len(preview.outcomes) - len(shown)} more checks passed.\n")
    for outcome in preview.outcomes:
        if outcome.is_fault and not outcome.blocks:
            console.print(f"Warning: {outcome.message}")
    verdict = "would publish this date"
    if preview.objections:
        verdict = "would be blocked" + (
            " without --force" if preview.can_force else ", even by force"
        )
    console.print(f"A run {verdict}. Nothing was written.")


def _accounts(preview: Preview, counts: Counter[str], source: str) -> Iterator[str]:
    rejected = under(counts, f"{source}.rejected.")
    terms = [f"{counts[f'{source}.used']:,} used", f"{rejected.total():,} rejected"]
    terms += [f"{count:,} ignored" for count in [counts[f"{source}.ignored"]] if count]
    yield f"  rows: {counts[f'{source}.read']:,} read = {' + '.join(terms)}"
    for reason, count in rejected.most_common():
        yield f"    {reason}: {count:,}{_first(preview, source, reason)}"
    if undated := counts[f"{source}.undated"]:
        where = _first(preview, source, "bad_timestamp", "malformed_row")
        yield f"  rows of no date, without a readable timestamp: {undated:,}{where}"


def _first(preview: Preview, source: str, *reasons: str) -> str:
    for row in preview.rejected:
        if row["source"] == source and row["reason"] in reasons and row["file"]:
            time = f" at {row['timestamp']:%Y-%m-%d %H:%M:%S} UTC" if row["timestamp"] else ""
            return f", as in {row['file']}{time}"
    return ""


def _overlap(counts: Counter[str]) -> Iterator[str]:
    graded = counts["qrels.queries_searched"]
    yield f"  {graded:,} of {counts['queries']:,} searched queries have grades"
    shown = counts["qrels.shown_for_their_queries"]
    yield f"  {counts['qrels.pairs_shown']:,} of {shown:,} documents shown for them have a grade"


def _example(example: Example) -> str:
    results = [f"{rank}:{doc[:30]}{'*' * clicked}" for rank, doc, clicked in example.results]
    shown = " ".join(results[:_RESULTS_SHOWN]) + " ..." * (len(results) > _RESULTS_SHOWN)
    return f"  {quoted([example.query])} on {quoted([example.device])}: {shown or 'no results'}"


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:,.3f}".rstrip("0").rstrip(".")


def _result(outcome: Outcome) -> str:
    if outcome.result == "failed":
        return "BLOCKS" if outcome.blocks else "warns"
    return {"error": "COULD NOT RUN"}.get(outcome.result, outcome.result.replace("_", " "))
