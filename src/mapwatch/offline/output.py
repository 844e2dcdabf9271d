"""Scores as text: trec_eval's lines for each run, then the comparison."""

from collections.abc import Iterator

from mapwatch.offline.scoring import Comparison, RunScores, Scores
from mapwatch.offline.selection import RUN_ID

LEVEL = 0.05
HEADINGS = "run measure baseline mean difference low high wins ties losses p p_holm verdict"


def render(scores: Scores, *, per_topic: bool = False) -> Iterator[str]:
    """Pieces of the output, each of whole lines."""
    for run in scores.runs:
        if per_topic:
            yield from _topics(run)
        # Among several runs, the tag is what tells one's lines from the next one's.
        if scores.selection.has_run_id or len(scores.runs) > 1:
            yield f"{RUN_ID:<22}\tall\t{run.tag}\n"
        for name, value in run.summary.items():
            yield f"{name:<22}\tall\t{value:{_format(value)}}\n"
    if scores.comparisons:
        yield (
            f"\nAgainst {scores.runs[0].name}: paired t-tests with 95% intervals, "
            "and Holm's correction over all rows\n"
        )
        yield from _aligned([HEADINGS.split(), *map(_cells, scores.comparisons)])


def _format(summary: float) -> str:
    return ".0f" if isinstance(summary, int) else ".4f"


def _topics(run: RunScores) -> Iterator[str]:
    template = "".join(
        f"{name:<22}\t{{0}}\t{{{place}:{_format(run.summary[name])}}}\n"
        for place, name in enumerate(run.by_topic, 1)
    )
    columns = (each.tolist() for each in run.by_topic.values())
    return map(template.format, run.topics, *columns, strict=True)


def _cells(row: Comparison) -> list[str]:
    test = row.test
    direction = "better" if test.difference > 0 else "worse"
    return [
        row.run,
        row.measure,
        *(f"{value:.4f}" for value in (row.baseline_mean, row.mean)),
        *(f"{value:+.4f}" for value in (test.difference, test.low, test.high)),
        *map(str, (test.wins, test.ties, test.losses)),
        *(f"{p:.4f}" if p >= 0.0001 else "<0.0001" for p in (test.p_value, row.p_holm)),
        direction if row.p_holm < LEVEL else "unclear",
    ]


def _aligned(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        texts = map(str.ljust, row[:2], widths[:2], strict=True)
        numbers = map(str.rjust, row[2:-1], widths[2:-1], strict=True)
        yield "  ".join([*texts, *numbers, row[-1]]) + "\n"
