"""The warehouse's reading commands, as whole processes. Prints a table of docs/performance.md.

    python benchmarks/reading.py [--days 30] [--searches 100000] [--repeats 3] [--folder DIR]

No Spark is used. The job's own steps compute three nights, the last with a regression on mobile,
and deltalake writes them: the second night stands for every date between the first and the last.
A warehouse already in the folder is used again. The time is the best of the repeats.
"""

import argparse
import datetime as dt
import sys
import tempfile
from pathlib import Path

from processes import MAPWATCH, measure, table

FIRST = dt.date(2024, 3, 4)
LATEST = "date = (SELECT max(date) FROM map_daily)"
CALLS = {
    "`report`": ["report"],
    "`explain`, the busiest query": ["explain", "{busiest}"],
    "`explain`, an unknown query": ["explain", "wodden chiar"],
    "`sql`, MAP by date": ["sql", "SELECT date, map FROM map_daily WHERE device = 'all'"],
    "`sql`, the latest day's worst queries": [
        "sql",
        f"SELECT query, avg(ap) AS ap FROM query_ap WHERE {LATEST} GROUP BY 1 ORDER BY 2 LIMIT 20",
    ],
    "`sql`, counting all days' labels": ["sql", "SELECT source, count(*) FROM labels GROUP BY 1"],
    "`export trec`": ["export", "trec", "--out", "trec", "--force"],
    "`candidate`, every scored query": ["candidate", "trec/live.run"],
}


def build(folder: Path, days: int, searches: int) -> None:
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from support import make_job
    from warehouses import Shelf

    from mapwatch.simulate.traffic import Scenario, simulate
    from mapwatch.simulate.world import Ranker, World

    world = World(searches // 2, seed=1)
    shelf = Shelf(folder, make_job(world.qrels(1000), segments=["user_type"], window_days=366))
    dates = [FIRST + dt.timedelta(days=day) for day in range(days)]
    for night, date in enumerate((dates[0], dates[-2], dates[-1])):
        damaged = {"mobile": Ranker(damage=1.0)} if date == dates[-1] else {}
        traffic = simulate(world, Scenario(ranker_by_device=damaged), date, searches, (night,))
        shelf.run(date, traffic.impressions, traffic.clicks)
    for date in dates[1:-2]:
        shelf.copy(dates[-2], date)
    shelf.write()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--searches", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        if not (folder / "warehouse").exists():
            build(folder, options.days, options.searches)
        conf = ["--conf", "mapwatch.yaml"]
        top = f"SELECT query FROM query_ap WHERE {LATEST} ORDER BY searches DESC LIMIT 1"
        found = measure(MAPWATCH, "sql", top, *conf, "--format", "csv", cwd=folder)
        busiest = found.output.splitlines()[1]
        calls = {
            name: [*(w.format(busiest=busiest) for w in c), *conf] for name, c in CALLS.items()
        }
        row = table("Command", "Seconds", "MB")
        for name, call in {"`--help`": ["--help"], **calls}.items():
            code = 2 if "unknown" in name else 0
            runs = [measure(MAPWATCH, *call, cwd=folder, code=code) for _ in range(options.repeats)]
            row(name, f"{min(r.seconds for r in runs):.2f}", f"{max(r.memory for r in runs):.0f}")
        print(f"\nThe report is {(folder / 'report.html').stat().st_size / 1e6:.2f} MB.")


if __name__ == "__main__":
    main()
