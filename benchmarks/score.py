"""`score` beside pytrec_eval, as whole processes. Prints a table of docs/performance.md.

    python benchmarks/score.py [--repeats 3] [--only large] [--folder DIR]

Both read the same files and print the same measures, and every printed figure must agree. The
time is the best of the repeats and the memory is the highest.
"""

import argparse
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from processes import MAPWATCH, measure, table

# iprec_at_recall is left out because trec_eval 9, inside pytrec_eval, rounds its levels otherwise.
MEASURES = [
    *("num_ret", "num_rel", "num_rel_ret", "map", "gm_map", "Rprec", "bpref", "recip_rank"),
    *("P", "recall", "infAP", "ndcg", "ndcg_cut", "map_cut", "success"),
]
COLLECTION = 8_800_000
PYTREC_EVAL = """
import sys, pytrec_eval
qrels, run, *measures = sys.argv[1:]
evaluator = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(open(qrels)), measures)
topics = list(evaluator.evaluate(pytrec_eval.parse_run(open(run))).values())
for name in topics[0]:
    print(name, "all", pytrec_eval.compute_aggregated_measure(name, [t[name] for t in topics]))
"""


@dataclass(frozen=True)
class Case:
    topics: int
    judged: int
    results: int = 1000


CASES = {
    "small": Case(topics=50, judged=1000),
    "large": Case(topics=7000, judged=10),
    "large, deep qrels": Case(topics=7000, judged=100),
}


def generate(case, qrels_path, run_path):
    """Half of the judged documents are retrieved, mostly near the top. Scores often tie."""
    rng = np.random.default_rng(0)
    weights = 1 / np.arange(1, case.results + 1)
    with qrels_path.open("w") as qrels, run_path.open("w") as run:
        for topic in rng.choice(1_000_000, case.topics, replace=False).tolist():
            docs = rng.choice(COLLECTION, case.results + case.judged // 2, replace=False)
            scores = np.sort(rng.gamma(2, 2, case.results))[::-1] + 5
            results = zip(docs[: case.results].tolist(), scores.tolist(), strict=True)
            run.writelines(
                f"{topic} Q0 D{doc} {rank} {score:.4f} bench\n"
                for rank, (doc, score) in enumerate(results, 1)
            )
            found = rng.choice(case.results, case.judged // 2, False, weights / weights.sum())
            judged = [*docs[found].tolist(), *docs[case.results :].tolist()]
            grades = rng.choice(4, len(judged), p=[0.6, 0.2, 0.1, 0.1]).tolist()
            qrels.writelines(
                f"{topic} 0 D{doc} {grade}\n" for doc, grade in zip(judged, grades, strict=True)
            )


def figures(run):
    return {name: float(value) for name, _, value in map(str.split, run.output.splitlines())}


def compare(name, case, folder, repeats):
    stem = f"{case.topics}x{case.results}-{case.judged}"
    qrels, run = folder / f"{stem}.qrels", folder / f"{stem}.run"
    if not run.exists():
        generate(case, qrels, run)
    flags = [f"-m{wanted}" for wanted in MEASURES]
    commands = {
        "mapwatch": [MAPWATCH, "score", *flags, qrels, run],
        "pytrec_eval": [sys.executable, "-c", PYTREC_EVAL, qrels, run, *MEASURES],
    }
    trials = [[measure(*command) for command in commands.values()] for _ in range(repeats)]
    for ours, theirs in (map(figures, trial) for trial in trials):
        if ours.keys() != theirs.keys() or any(abs(ours[m] - theirs[m]) > 5.001e-5 for m in ours):
            sys.exit(f"{name}: the answers differ\n{ours}\n{theirs}")
    cells, best = [], []
    for tool in zip(*trials, strict=True):
        best.append(min(trial.seconds for trial in tool))
        cells.append(f"{best[-1]:.2f} s, {max(trial.memory for trial in tool):,.0f} MB")
    sizes = (f"{case.topics * lines:,}" for lines in (case.results, case.judged))
    return *sizes, *cells, f"{best[1] / best[0]:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=CASES)
    parser.add_argument("--folder", type=Path, help="keep the generated files here, for reuse")
    arguments = parser.parse_args()
    row = table("Run lines", "Qrels lines", "mapwatch", "pytrec_eval", "Times ours")
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for name in [arguments.only] if arguments.only else CASES:
            row(*compare(name, CASES[name], folder, arguments.repeats))


if __name__ == "__main__":
    main()
