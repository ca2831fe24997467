"""The convert example, against Python's own csv and json modules."""

import csv
import io
import json
from pathlib import Path

from programs import BIN, ROOT, error_of, output_of

CONVERT = BIN / "convert"
SAMPLE = ROOT / "examples" / "convert" / "orders.csv"


def test_the_sample_comes_back_from_json_lines_unchanged():
    lines = output_of(CONVERT, f"--inputFile={SAMPLE}")
    orders = [json.loads(line) for line in lines.splitlines()]
    with SAMPLE.open(encoding="utf-8", newline="") as file:
        expected = [(row["customer"], float(row["price"]), row["note"] or None) for row in csv.DictReader(file)]
    assert [(order["customer"], order["price"], order["note"]) for order in orders] == expected
    again = output_of(CONVERT, "--inputFile=-", "--inputFormat=jsonl", "--outputFormat=csv", input=lines)
    assert again == SAMPLE.read_text(encoding="utf-8")


def test_a_large_file_with_quoted_line_ends_keeps_its_records_in_order():
    notes = [f'line one\n"{n}",2024-01-01\r\n' * (n % 4) + "end" for n in range(30_000)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=";")
    writer.writerow(["Note", "Order ID", "Customer", "Placed", "Quantity", "Price", "Paid", "Shipped at"])
    writer.writerows([note, n, "x", "31.01.2024", 1, "0,5", "TRUE", ""] for n, note in enumerate(notes))
    Path("orders.csv").write_bytes(text.getvalue().encode("utf-8-sig"))
    lines = output_of(CONVERT, "--inputFile=orders.csv", "--threads=4").splitlines()
    assert [json.loads(line)["note"] for line in lines] == notes


def test_a_date_that_could_be_either_of_two_days_needs_its_order():
    header = SAMPLE.read_text(encoding="utf-8").splitlines()[0]
    Path("orders.csv").write_text(f"{header}\n1,x,01/02/2024,1,1,true,,\n")
    assert 'orders.csv:2: field "placed": "01/02/2024" could have' in error_of(CONVERT, "--inputFile=orders.csv")
    assert '"2024-02-01"' in output_of(CONVERT, "--inputFile=orders.csv", "--dateOrder=day_first")
