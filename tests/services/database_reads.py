"""Reading a database with examples/table_export."""

import json
import math
import signal
from decimal import Decimal
from pathlib import Path

from kafka_checks import Job
from programs import BIN, TIMEOUT, files_under, run


def command(url, table, *options):
    return [BIN / "table_export", f"--host={url}", f"--table={table}", *options]


def rows_of(text):
    return [json.loads(line, parse_float=Decimal) for line in text.splitlines()]


def ids_of(text):
    return sorted(row["id"] for row in rows_of(text))


def checkpointed(export, folder):
    return [*export, f"--output={folder}/rows", "--checkpointInterval=1h", "--threads=1"]


def stop_half_way(export, folder, proxy):
    """Begins an export into `folder`, whose job directory is FOLDER-job. It reads through that HoldingTcpProxy."""
    proxy.most = 6 << 20
    with Job(*checkpointed(export, folder), directory=f"{folder}-job") as job:
        job.await_while_running(lambda: any(b"{" in contents for contents in files_under(folder).values()))
        job.send_signal(signal.SIGTERM)
        job.wait(TIMEOUT)
        assert "stopped at a checkpoint" in job.log()
    proxy.most = math.inf


def resume(export, folder):
    return run(*checkpointed(export, folder), f"--checkpointDir={folder}-job")


def written(folder):
    return "".join(path.read_text() for path in Path(folder).glob("rows*"))
