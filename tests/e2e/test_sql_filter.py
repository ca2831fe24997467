from pathlib import Path

from programs import BIN, ROOT, error_of, output_of

PROGRAM = BIN / "sql_filter"


def test_keeps_the_odd_numbers_in_order():
    output_of(PROGRAM, f"--inputFile={ROOT}/examples/sql_filter/numbers.txt", "--outputFile=odd")
    assert Path("odd-00000-of-00001").read_text().split() == ["1", "-3", "7", "9223372036854775807"]


def test_a_file_as_windows_saves_it():
    Path("numbers.txt").write_bytes(b"\xef\xbb\xbf-1\r\n\r\n 2 \r\n5")
    assert output_of(PROGRAM, "--inputFile=numbers.txt") == "-1\n5\n"


def test_names_the_line_that_is_no_integer():
    Path("numbers.txt").write_text("2\n1.5\n")
    assert 'numbers.txt:2: "1.5" is not an integer' in error_of(PROGRAM, "--inputFile=numbers.txt")
