"""DuckDB's part: `duck.py make FOLDER` writes the inputs, and `duck.py run QUERY` times a query."""

import sys
from pathlib import Path

import duckdb

from bench.harness import CORES, time_job

WORDS = """quick final ironic pending bold express silent careful réguliers deposits packages requests accounts
           theodolites foxes ideas"""
TABLES = f"""
CREATE MACRO pick(i, salt) AS (hash(i * 31 + salt) % 1000000007)::BIGINT;
CREATE MACRO word(i, salt) AS {WORDS.split()}[1 + pick(i, salt) % 16];

CREATE TABLE items AS SELECT
  i // 4 + 1 AS order_id, pick(i, 1) % 100000 AS part_id, pick(i, 2) % 5000 AS supplier_id, i % 4 + 1 AS line,
  pick(i, 3) % 50 + 1 AS quantity, (pick(i, 4) % 10000000 / 100)::DECIMAL(12, 2) AS price,
  (pick(i, 5) % 11 / 100)::DECIMAL(4, 2) AS discount, ['A', 'N', 'R'][1 + pick(i, 6) % 3] AS flag,
  DATE '2020-01-01' + (pick(i, 7) % 1500)::INT AS shipped,
  ['AIR', 'MAIL', 'RAIL', 'SHIP', 'TRUCK', 'REG AIR'][1 + pick(i, 8) % 6] AS mode,
  word(i, 9) || ' ' || word(i, 10)
    || CASE WHEN pick(i, 14) % 4 = 0 THEN ', ' WHEN pick(i, 14) % 50 = 1 THEN ' "' ELSE ' ' END
    || word(i, 11) || ' ' || word(i, 12) AS note
FROM range(2000000) AS t(i);

CREATE TABLE orders AS SELECT
  i + 1 AS id, pick(i, 15) % 50000 AS customer_id,
  TIMESTAMP '2020-01-01' + to_seconds(i * 200 + pick(i, 16) % 200) AS placed,
  (pick(i, 17) % 50000000 / 100)::DOUBLE AS total,
  ['1-URGENT', '2-HIGH', '3-MEDIUM', '4-LOW'][1 + pick(i, 18) % 4] AS priority,
  CASE WHEN pick(i, 19) % 10 > 0 THEN 'Clerk#' || lpad((pick(i, 20) % 1000)::TEXT, 9, '0') END AS clerk
FROM range(500000) AS t(i);

CREATE TABLE customers AS SELECT
  i AS id, 'Customer ' || word(i, 1) || ' ' || i AS name,
  word(i, 2) || '.' || i || '@' || word(i, 3) || '.example' AS email, pick(i, 21) % 25 AS nation, word(i, 22) AS segment
FROM range(50000) AS t(i);

CREATE TABLE events AS SELECT
  md5(i::TEXT)::UUID::TEXT AS id, TIMESTAMP '2024-03-01' + to_milliseconds(i * 50 + pick(i, 1) % 3000) AS ts,
  'device-' || md5((pick(i, 2) % 20000)::TEXT)[:14] AS device, (pick(i, 3) % 1000000) / 7919.0 AS reading,
  'https://shop.example/' || word(i, 4) || '/' || pick(i, 5) % 1000 || '?ref=' || word(i, 6) AS url,
  pick(i, 7) % 7 = 0 AS ok, '{{"a":' || pick(i, 8) % 100 || ',"b":"' || word(i, 9) || '"}}' AS payload
FROM range(1000000) AS t(i);
"""


def make(folder: Path) -> None:
    database = duckdb.connect()
    database.execute(TABLES)
    for name in ("items.csv", "orders.csv", "orders.csv.gz", "customers.csv", "events.csv", "events.jsonl"):
        database.execute(f"COPY {name.partition('.')[0]} TO ?", [str(folder / name)])
    in_parts = "COPY (SELECT *, id % 1000 AS part FROM orders) TO ? (FORMAT csv, PARTITION_BY part)"
    database.execute(in_parts, [str(folder / "orders")])


def run(query: str) -> None:
    database = duckdb.connect(config={"threads": CORES, "preserve_insertion_order": False})
    time_job(lambda: database.execute(f"COPY ({query}) TO 'out.csv'"))


if __name__ == "__main__":
    make(Path(sys.argv[2])) if sys.argv[1] == "make" else run(sys.argv[2])
