from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from support import DATE, run_night, search

from mapwatch.changes.panel import plan_panel
from mapwatch.segments.frequency import find_bands


@pytest.mark.parametrize("queries", [10**5, 10**7])
def test_the_panel_stays_small_at_any_traffic(queries):
    searches = np.maximum(20 * queries // np.arange(1, queries + 1) // 10, 1)
    counts, how_many = np.unique(searches, return_counts=True)
    histogram = pa.table({"searches": counts, "queries": how_many * 1.0})
    bands, totals = (
        find_bands(histogram),
        Counter(searches=searches.sum(), results=10 * searches.sum()),
    )
    plan = plan_panel(DATE, histogram, bands, totals, 10)
    band = bands.of(searches)
    assert 100_000 < (np.minimum(searches, 3 * plan.most[band]) * plan.rate[band]).sum() <= 301_000


def test_a_busy_query_is_sampled_at_random():
    events = [search(f"q{n}", docs, times=200) for n in range(40) for docs in ("a", "b")]
    panel = run_night(events, {"q0": {"a": 1}}).results.snapshot.panel.to_pandas()
    drawn = panel.doc_ids.str[0].eq("a").groupby(panel["query"]).agg(["sum", "size"])
    assert set(drawn["size"]) == {100}
    # Drawing 100 of 400 without replacement: a mean of 50 and a standard deviation of 4.3.
    assert drawn["sum"].mean() == pytest.approx(50, abs=2)
    assert drawn["sum"].std() == pytest.approx(4.3, abs=1.3)
