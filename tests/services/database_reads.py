"""Reading a database with examples/table_export."""

import json
from decimal import Decimal
from pathlib import Path

from programs import BIN, files_under, run


def command(url, table, *options):
    return [BIN / "table_export", f"--host={url}", f"--table={table}", *options]


def rows_of(text):
    return [json.loads(line, parse_float=Decimal) for line in text.splitlines()]


def ids_of(text):
    return sorted(row["id"] for row in rows_of(text))


def checkpointed(export, folder, *options):
    """Starts or resumes an export into `folder`, whose job directory is FOLDER-job."""
    where = [f"--output={folder}/rows", f"--checkpointDir={folder}-job"]
    return run(*export, *where, "--checkpointInterval=1h", "--threads=1", *options)


def stop_half_way(export, folder):
    steps = 4
    while not any(b"{" in contents for contents in files_under(folder).values()):
        steps += steps // 2
        done = checkpointed(export, folder, f"--experiments=stop_after_steps={steps}")
        assert "stopped at a checkpoint" in done.stderr


def written(folder):
    return "".join(path.read_text() for path in Path(folder).glob("rows*"))
