"""A PostgreSQL table to JSON Lines: the client's CPU time and memory, beside Polars, DuckDB and Beam's Python SDK."""

import subprocess
import sys
from pathlib import Path

from bench import harness
from bench.harness import BIN, Contender, Cost
from tools.databases.postgres import Postgres

PEERS = [sys.executable, "-m", "bench.database.peers"]
BEAM = "Beam Python, a query DoFn"
WAYS = {
    "Polars, connectorx": "polars_connectorx",
    "Polars, ADBC": "polars_adbc",
    "DuckDB, ADBC": "duckdb_adbc",
    BEAM: "beam_python",
}
TABLE = """
CREATE UNLOGGED TABLE {name} AS
SELECT id::int8, (id::int8 * 7919 % 100000)::int4 AS customer, (id % 100000 / 100.0)::numeric(12, 2) AS total,
       id % 977 / 8.0::float8 AS weight, id % 3 = 0 AS paid, date '2020-01-01' + id % 1500 AS day,
       timestamp '2020-01-01' + id * interval '1.000001 s' AS placed,
       (ARRAY['open', 'packed', 'shipped', 'returned'])[id % 4 + 1] AS status,
       CASE WHEN id % 5 > 0 THEN 'leave it at door ' || md5(id::text) END AS note
FROM generate_series(1, {rows}) id;
VACUUM (FREEZE, ANALYZE) {name};
"""


def digest_of_values(folder: Path) -> int:
    """The programs spell decimals and times differently, so their lines are parsed."""
    return int(subprocess.run([*PEERS, "digest", folder], stdout=subprocess.PIPE, check=True).stdout)


def compare(server: Postgres, rows: int, runs: int, *, with_beam: bool) -> dict[str, Cost]:
    table = f"orders_{rows}"
    server.sql(TABLE.format(name=table, rows=rows))
    ours = Contender("Millrace", [BIN / "table_export", f"--host={server.url()}", f"--table={table}", "--output=out"])
    peers = [
        Contender(name, [*PEERS, way, server.url(), table], times_itself=True)
        for name, way in WAYS.items()
        if with_beam or name != BEAM
    ]
    costs = harness.compare([ours, *peers], runs, digest_of=digest_of_values)
    harness.print_costs(f"{rows:,} rows", costs)
    return costs


def main() -> None:
    parser = harness.argument_parser(__doc__, ["small", "large"], runs=3)
    parser.add_argument("--rows", type=int, default=2_400_000, help="of the large table; the small one has an eighth")
    arguments = parser.parse_args()
    harness.print_heading("PostgreSQL to JSON Lines", arguments.runs)
    targets = harness.Targets()
    # The peers would use TLS if the server offered it.
    with Postgres({"ssl": "off", "shared_buffers": "512MB"}) as server:
        if "small" in arguments.only:
            costs = compare(server, arguments.rows // 8, arguments.runs, with_beam=True)
            targets.at_most("CPU beside Beam Python", costs["Millrace"].cpu / costs[BEAM].cpu, 0.1, "x")
        if "large" in arguments.only:
            costs = compare(server, arguments.rows, arguments.runs, with_beam=False)
            for peer in ("Polars", "DuckDB"):
                least = min(cost.cpu for name, cost in costs.items() if name.startswith(peer))
                targets.at_most(f"CPU beside {peer}", costs["Millrace"].cpu / least, 0.5, "x")
    targets.print()


if __name__ == "__main__":
    main()
