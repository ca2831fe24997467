"""Jobs that were killed with output on its way to a server go on from what they had stored.

Each folder of stored/ is such a job's directory. They are never made again, since users' checkpoints are not.
"""

import shutil
from pathlib import Path

from database_checks import stored
from object_stores import S3Bucket
from programs import output_of
from windowed_sql import SQL

pytest_plugins = ["databases"]

STORED = Path(__file__).parent / "stored"


def resume(name, script, **options):
    shutil.rmtree("job", ignore_errors=True)
    shutil.copytree(STORED / name, "job")
    output_of(*SQL, "--checkpointDir=job", "--checkpointInterval=1h", script, **options)


def test_rows_are_committed_once(postgres):
    postgres.sql("CREATE TABLE resumed (id int, name text)")
    # The job had read that file to its end. The second time is as after a crash that followed the commit.
    script = f"INSERT INTO '{postgres.url()}/resumed' SELECT * FROM 'gone.csv'"
    for _ in range(2):
        resume("postgresql-1", script)
        assert stored(postgres, "SELECT * FROM resumed ORDER BY id") == [(1, "a\tb"), (2, None)]


def test_an_object_is_uploaded_or_known_by_its_mark():
    bucket = S3Bucket("stored")
    script = """CREATE EXTERNAL TABLE events TYPE nexmark TBLPROPERTIES '{"events": 3, "paced": true}';
                INSERT INTO 's3://stored/out.csv' SELECT event_type FROM events"""
    name, text = "out-at-20270102T191520.906Z-00000-of-00001.csv", b"event_type\n1\n1\n2\n"
    resume("bucket-1", script, env=bucket.environment())
    assert bucket.contents() == {name: text}

    # As the job that was killed would have uploaded it.
    bucket.put(name, text, {"x-amz-meta-millrace-write": "7214f6ed482ba09d60e89660"})
    resume("bucket-1", script, env=bucket.environment())
    assert bucket.contents() == {name: text}
