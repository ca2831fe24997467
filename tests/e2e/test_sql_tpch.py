"""The TPC-H queries at scale 0.1 give DuckDB's answers."""

import csv
import io
import sysconfig
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest
import tpch
from programs import BIN, output_of

GENERATOR = Path(sysconfig.get_path("scripts")) / "tpchgen-cli"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("tpch")
    output_of(GENERATOR, "csv", "--scale-factor=0.1", f"--output-dir={path}")
    return path


@pytest.fixture(scope="module")
def duck(folder):
    with duckdb.connect() as connection:
        for table, columns in tpch.TABLES.items():
            connection.read_csv(str(folder / f"{table}.csv"), header=True, columns=columns).create(table)
        yield connection


def agrees(text, value):
    # DuckDB's averages and quotients are doubles, and ours are decimals of six places or more.
    if isinstance(value, float):
        return float(text) == pytest.approx(value, rel=1e-12, abs=1e-6)
    return Decimal(text) == value if isinstance(value, Decimal) else text == str(value)


@pytest.mark.parametrize("number", tpch.QUERIES)
def test_query_gives_the_answer_of_duckdb(number, folder, duck):
    expected = duck.sql(tpch.QUERIES[number]).fetchall()
    output = output_of(BIN / "millrace", "sql", "--format=csv", tpch.definitions(folder) + tpch.QUERIES[number])
    rows = list(csv.reader(io.StringIO(output)))[1:]
    assert len(rows) == len(expected) > 0
    for row, wanted in zip(rows, expected, strict=True):
        assert all(agrees(text, value) for text, value in zip(row, wanted, strict=True)), (row, wanted)
