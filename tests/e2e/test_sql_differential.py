"""Generated queries give the rows that DuckDB gives: 2,000 of them, or 100,000 with MILLRACE_LONG=1."""

import os
from collections import Counter

from differential.compare import BATCH_SIZE, Reference, judge, run_batch
from differential.queries import Query

QUERIES = 100_000 if os.environ.get("MILLRACE_LONG") == "1" else 2_000


def test_generated_queries_agree_with_duckdb():
    counts = Counter()
    differences = []
    for batch in range(QUERIES // BATCH_SIZE):
        for outcome in run_batch(batch):
            counts[outcome.verdict] += 1
            if outcome.verdict == "differ":
                differences.append(outcome.report)
    print(dict(counts))
    assert not differences, f"{len(differences)} differ. The shortest:\n{min(differences, key=len)}"
    assert counts.total() == QUERIES
    assert counts["skip"] <= QUERIES * 0.01
    assert 0 < counts["both fail"] <= QUERIES * 0.01
    assert counts["empty"] <= QUERIES * 0.3


def test_a_wrong_answer_is_noticed():
    reference = Reference([])

    def verdict(ours, is_ordered=False):
        query = Query("FROM (VALUES (1, 0.5), (1, 0.5), (2, NULL))", ["int", "approx"], is_ordered)
        return judge(ours, query, reference).verdict

    assert verdict([[2, None], [1, 0.5], [1, 0.5 + 1e-12]]) == "agree"
    assert verdict([[2, None], [1, 0.5], [1, 0.5]], is_ordered=True) == "differ"
    assert verdict([[1, 0.5], [2, None]]) == "differ"
    assert verdict([[1, 0.5], [1, 0.501], [2, None]]) == "differ"
    assert verdict([[1, 0.5], [1, 0.5], [2, 0.0]]) == "differ"
    assert verdict("an error") == "differ"
    assert judge([[1]], Query("SELECT 'x'::INT", ["int"]), reference).verdict == "differ"
