"""A windowed query gives the same rows over a finite file, that file followed, and after SIGKILL and restart."""

import pytest
from windowed_sql import QUERIES, FollowedFile, check_like_a_finite_file


@pytest.mark.parametrize("kills", [0, 3])
@pytest.mark.parametrize("kind", QUERIES)
def test_a_followed_file(kind, kills, tmp_path):
    check_like_a_finite_file(QUERIES[kind], FollowedFile(tmp_path / "events.jsonl"), tmp_path, kills)
