"""A SQL job that an earlier release stopped half-way goes on, and gives the finite query's answers.

Each folder of stored_sql holds such a job: its script, its job directory and the output that it had written. They are
never made again, since users' checkpoints are not. A new format gets a new folder.
"""

import re
import shutil
from pathlib import Path

import pytest
from programs import BIN, output_of

from bench.nexmark.queries import summed

STORED = sorted((Path(__file__).parent / "stored_sql").iterdir())


def changelog_of(name):
    files = [path.read_text().splitlines() for path in sorted(Path("out").glob(f"{name}-*"))]
    return "\n".join([files[0][0], *(line for lines in files for line in lines[1:])])


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.name)
def test_resumes(folder):
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    written_before = set(Path("out").iterdir())
    output_of(BIN / "millrace", "sql", "--checkpointDir=job", "-f", "script.sql")
    assert written_before < set(Path("out").iterdir())

    script = Path("script.sql").read_text()
    finite_tables = script[: script.index("INSERT")].replace('"paced": true', '"paced": false')
    queries = re.findall(r"INSERT INTO 'out/(\w+)\.csv'([^;]*);", script)
    assert queries
    for name, query in queries:
        expected = summed(output_of(BIN / "millrace", "sql", "--format=csv", finite_tables + query))
        assert expected, name
        assert summed(changelog_of(name)) == expected, name
