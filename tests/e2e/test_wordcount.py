import bz2
import gzip
import itertools
import os
import re
import resource
import shutil
from collections import Counter
from pathlib import Path

import pytest
from programs import BIN, ROOT, SHARED_DATA, error_of, files_under, needs_shared_data, output_of, run

WORDCOUNT = BIN / "wordcount"
LINE_LIMIT = 64 << 20
TEXT = "Größe: размер, 大小!\n“Quoted” — it's x2y\n\nразмер:size size\n"
EXPERIMENTS = ["force_coders", "restore_state", "no_fast_paths", "batch_size=3"]


def expected_counts(text):
    """str.isalpha() is true for exactly the characters of \\p{L}."""
    return Counter("".join(letters) for is_word, letters in itertools.groupby(text, str.isalpha) if is_word)


def parse(output):
    pairs = [line.split(": ") for line in output.splitlines()]
    counts = {word: int(count) for word, count in pairs}
    assert len(counts) == len(pairs), "a word has several lines"
    return counts


def count(pattern, *options):
    assert output_of(WORDCOUNT, f"--inputFile={pattern}", "--outputFile=out/counts", *options) == ""
    files = files_under("out")
    assert list(files) == ["counts-00000-of-00001"]
    return parse(files["counts-00000-of-00001"].decode())


def write(name, contents):
    Path(name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return name


def many_words(number):
    words = itertools.islice(itertools.product("abcdefghijклмнопрсту", repeat=5), number)
    return "".join("".join(word) + "\n" for word in words)


def test_known_answer():
    write("in.txt", "test:test:test:testing in progress:testing in progress:testing completed:done")
    assert count("in.txt") == {"test": 3, "testing": 3, "in": 2, "progress": 2, "completed": 1, "done": 1}


def test_run_without_arguments_counts_the_sample():
    assert parse(output_of(ROOT / "run", "wordcount"))["wheel"] == 2


def test_run_keeps_the_callers_folder_and_standard_input():
    output_of(ROOT / "run", "wordcount", "--inputFile=-", "--outputFile=my counts", input="a a")
    assert files_under(".") == {"my counts-00000-of-00001": b"a: 2\n"}


@needs_shared_data
@pytest.mark.parametrize("pattern", ["en_*.txt", "ru_*.txt", "*.txt"])
@pytest.mark.parametrize("threads", [1, 2, 8])
def test_books(pattern, threads):
    books = sorted((SHARED_DATA / "books").glob(pattern))
    assert books
    expected = expected_counts("\n".join(book.read_text("utf-8") for book in books))
    assert count(SHARED_DATA / "books" / pattern, f"--threads={threads}") == expected


@pytest.mark.parametrize("experiment", EXPERIMENTS)
def test_experiments_change_no_result(experiment):
    text = (TEXT * 1000 + many_words(30_000)) * 3
    assert count(write("in.txt", text), f"--experiments={experiment}", "--threads=3") == expected_counts(text)


def test_another_process_builds_the_same_graph():
    def fingerprint(*options):
        log = run(WORDCOUNT, "--logLevel=debug", *options).stderr
        return re.search(r"graph fingerprint (\w+)", log)[1]

    from_file = f"--inputFile={write('in.txt', TEXT)}"
    assert fingerprint(from_file, "--threads=1") == fingerprint(from_file, "--threads=8")
    assert fingerprint(from_file) != fingerprint()


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("crlf.txt", TEXT.replace("\n", "\r\n").encode()),
        ("bom.txt", TEXT.encode("utf-8-sig")),
        ("unterminated.txt", TEXT.rstrip().encode()),
        ("members.gz", gzip.compress(TEXT.encode()[:9]) + gzip.compress(TEXT.encode()[9:])),
        ("members.bz2", bz2.compress(TEXT.encode()[:9]) + bz2.compress(TEXT.encode()[9:])),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ways_to_save_a_text(name, contents):
    assert count(write(name, contents)) == expected_counts(TEXT)


def test_empty_input_gives_an_empty_shard():
    assert count(write("in.txt", "")) == {}


def test_a_line_at_the_limit_is_counted():
    write("in.txt", b"seventh " * (LINE_LIMIT // 8) + b"\nlast")
    assert count("in.txt") == {"seventh": LINE_LIMIT // 8, "last": 1}


class TestFailures:
    """Each says what went wrong and where, and leaves the output of an earlier run as it was."""

    @pytest.fixture(autouse=True)
    def earlier_output(self, in_empty_folder):
        count(write("good.txt", TEXT))
        before = files_under("out")
        yield
        assert files_under("out") == before

    def error(self, pattern, prefix="out/counts", **options):
        return error_of(WORDCOUNT, f"--inputFile={pattern}", f"--outputFile={prefix}", **options)

    def test_missing_file(self):
        assert re.search(r"missing\.txt.*No such file", self.error("missing.txt"))

    def test_glob_without_a_match(self):
        assert re.search(r"no file matches.*\*\.log", self.error("*.log"))

    def test_directory_as_input(self):
        os.mkdir("books")
        assert re.search(r"books.* (directory|folder)", self.error("books"))

    def test_invalid_utf8(self):
        write("latin1.txt", b"fine\n" * 200_000 + "Größe\n".encode("latin-1"))
        assert re.search(r"latin1\.txt:200001.*UTF-8", self.error("latin1.txt"))

    def test_line_over_the_limit(self):
        write("long.txt", b"first\n" + b"x" * (LINE_LIMIT + 1) + b"\nlast\n")
        assert re.search(r"long\.txt:2.*64 ?MiB", self.error("long.txt"))

    @pytest.mark.parametrize(("name", "compress"), [("cut.gz", gzip.compress), ("cut.bz2", bz2.compress)])
    def test_truncated_member(self, name, compress):
        write(name, compress(TEXT.encode()) + compress(TEXT.encode())[:-6])
        assert re.search(rf"{name}.*(truncated|cut)", self.error(name))

    def test_output_under_a_file(self):
        assert re.search(r"good\.txt.*a file has that name", self.error("good.txt", "good.txt/counts"))

    def test_output_folder_without_write_permission(self):
        as_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
        if as_user and (not shutil.which("setpriv") or run(*as_user, "true").returncode != 0):
            pytest.skip("root may write anywhere")
        os.mkdir("locked", 0o555)
        message = error_of(*as_user, WORDCOUNT, "--inputFile=good.txt", "--outputFile=locked/counts")
        assert re.search(r"locked.*Permission denied", message)

    def test_disk_that_fills_midway(self):
        def limit_file_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

        # Python ignores SIGXFSZ. The program inherits that, so its write fails as on a full disk.
        message = self.error(write("in.txt", many_words(30_000)), preexec_fn=limit_file_size, restore_signals=False)
        assert re.search(r"out/.*File too large", message)

    def test_standard_output_on_a_full_disk(self):
        with open("/dev/full", "w") as full:
            assert re.search(r"standard output.*No space left", self.error("good.txt", "-", stdout=full))

    def test_misspelt_flag(self):
        result = run(WORDCOUNT, "--inputFiel=good.txt", "--outputFile=out/counts")
        assert result.returncode == 2
        assert 'did you mean "--inputFile"' in result.stderr
