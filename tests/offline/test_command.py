"""Choosing measures, notes, several runs, and the command as a process."""

import subprocess
import sys

import pytest
from scipy import stats

QRELS = "".join(f"{topic} 0 good 1\n" for topic in range(8))


def run_with(ranks, tag="t"):
    """Topic n has its one relevant document at `ranks[n]`, or is absent if that is 0."""
    return "".join(
        f"{topic} Q0 {'good' if rank == last else rank} {rank} {-rank} {tag}\n"
        for topic, last in enumerate(ranks)
        for rank in range(1, last + 1)
    )


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ("-m ndcg -m P.10,5 -m map -m runid", "runid map P_5 P_10 ndcg"),
        ("-mP.5 -m P.5,7 --measure ndcg_cut_3", "P_5 P_7 ndcg_cut_3"),
        ("-m success.1 -m iprec_at_recall_0.50", "iprec_at_recall_0.50 success_1"),
        ("-q -m gm_map -m num_q", "num_q gm_map"),
    ],
)
def test_measures_come_once_each_in_trec_evals_order(command, flags, names):
    result = command(f"{flags} qrels run", qrels=QRELS, run=run_with([1] * 8))
    assert result.stdout.split()[::3] == names.split()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-m map -m Rndcg", "the measure 'Rndcg' is not supported"),
        ("-m ndcg@10", "Cut-offs follow a dot"),
        ("-m ndcg.10", "use ndcg_cut.10"),
        ("-m P.0", "whole cut-offs from 1"),
        ("-m P.5,", "whole cut-offs from 1"),
        ("-m iprec_at_recall.1.5", "levels from 0 to 1"),
        ("-M0", "(-M) must be 1 or more"),
        ("-l nan", "(-l) must be a number"),
    ],
)
def test_a_wrong_call_is_named_before_any_file_is_read(command, flags, message):
    result = command(f"{flags} absent absent")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_what_is_left_out_is_said_on_standard_error(command):
    result = command("-l2 -m num_q qrels run", qrels=QRELS, run=run_with([1] * 3 + [0] * 5 + [1]))
    assert result.stdout == "num_q                 \tall\t3\n"
    assert result.stderr.splitlines() == [
        "mapwatch: qrels has no grade of 2 or more: nothing is relevant.",
        "mapwatch: run: left out topics that are not in the qrels: '8'.",
        "mapwatch: run: left out topics that are in the qrels alone (-c scores them 0): "
        "'3', '4', '5' and 2 more.",
    ]


def test_topics_are_printed_as_written_in_byte_order(command):
    topics = ["10", "9", "Q{0}", "q%s", "查询"]
    qrels, run = ("".join(f"{t} {x}\n" for t in topics[::-1]) for x in ("0 a 1", "Q0 a 1 1 t"))
    result = command("-qm map qrels run", qrels=qrels, run=run)
    assert result.stdout.split()[1::3] == [*topics, "all"]


def comparisons(result):
    heading, *rows = map(str.split, result.stdout.partition("\n\n")[2].splitlines()[1:])
    return [dict(zip(heading, row, strict=True)) for row in rows]


def test_later_runs_are_compared_with_the_first(command):
    ranks = {"old": [2, 2, 4, 4, 2, 5, 1, 2], "new": [1] * 8, "near": [1, 1, 2, 2, 1, 2, 1, 4]}
    runs = {name: run_with(each, name) for name, each in ranks.items()}
    result = command("qrels old new near", qrels=QRELS, **runs)
    assert result.stdout.startswith("".join(command(f"qrels {name}").stdout for name in ranks))
    old, new, near = ([1 / rank for rank in each] for each in ranks.values())
    p_new, p_near = (stats.ttest_rel(each, old).pvalue for each in (new, near))
    fields = ["run", "measure", "baseline", "mean", "wins", "ties", "losses", "p_holm", "verdict"]
    assert [[row[field] for field in fields] for row in comparisons(result)] == [
        ["new", "map", "0.4625", "1.0000", "7", "1", "0", f"{2 * p_new:.4f}", "better"],
        ["near", "map", "0.4625", "0.7188", "6", "1", "1", f"{p_near:.4f}", "better"],
    ]
    # Beside a second measure, Holm's correction takes the narrow win away.
    rows = comparisons(command("-m map -m P.1 -m num_ret qrels old near"))
    assert {row["measure"]: row["verdict"] for row in rows} == {"map": "unclear", "P_1": "unclear"}
    assert comparisons(command("qrels new old"))[0]["verdict"] == "worse"


@pytest.mark.parametrize(
    ("flags", "expected"), [("", "0.3750 0.6250 1 1 0"), ("-c", "0.2188 0.2812 2 5 1")]
)
def test_runs_are_paired_on_the_topics_scored_for_both(command, flags, expected):
    files = {"old": run_with([1, 2, 4]), "new": run_with([0, 1, 4, 1])}
    (row,) = comparisons(command(f"{flags} qrels old new", qrels=QRELS, **files))
    assert [row[f] for f in ("baseline", "mean", "wins", "ties", "losses")] == expected.split()


def test_runs_with_no_topic_in_common_are_not_compared(command):
    result = command("qrels a b", qrels=QRELS, a=run_with([1]), b=run_with([0, 1]))
    assert result.exit_code == 2
    assert "a and b share no judged topic" in result.stderr


def test_a_piped_run_is_scored_without_spark_pandas_or_scipy(tmp_path):
    (tmp_path / "qrels").write_text(QRELS)
    program = ["-X", "importtime", "-c", "from mapwatch.cli import main; main()"]
    done = subprocess.run(
        [sys.executable, *program, "score", "-qm", "all_trec", tmp_path / "qrels", "-"],
        input=run_with([2, 4]),
        capture_output=True,
        text=True,
        check=True,
    )
    assert "\nmap                   \tall\t0.3750\n" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"numpy", "pyspark", "pandas", "scipy"} == {"numpy"}


def test_a_scale_in_doubt_gets_a_note_and_trec_evals_figures(command):
    files = {"qrels": "0 0 1 1\n0 0 good 5\n", "run": run_with([2])}
    default, given = (command(f"{flag} -m map qrels run", **files) for flag in ("", "-l1"))
    assert default.stdout == given.stdout == "map                   \tall\t1.0000\n"
    assert "qrels: the grades run from 1 to 5, and without -l, 2 of 2 count" in default.stderr
    assert not given.stderr
