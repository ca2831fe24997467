"""Reading and copying lines beside wc, cp and the compressors' own programs."""

import shlex
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import harness
from bench.harness import BIN, CORES, Contender
from bench.wordcount.bench import TEXT_BYTES, text

SIZE = f"{TEXT_BYTES // 10**6} MB"


def millrace(file: Path, *options: str) -> list[Contender]:
    command = [str(BIN / "bench_text_lines"), f"--inputFile={file}", "--outputFile=out", *options]
    return [Contender(f"Millrace, --threads={n}", [*command, f"--threads={n}"]) for n in sorted({CORES, 1})]


def shell(template: str, file: Path) -> Contender:
    return Contender(template.format("FILE").replace("|", "\\|"), ["sh", "-c", template.format(shlex.quote(str(file)))])


def read(runs: int) -> None:
    for language in ("en", "ru"):
        file = text(language)
        costs = harness.compare([*millrace(file, "--count"), shell("wc -l <{} >out", file)], runs)
        harness.print_costs(f"Counting the lines of {SIZE} ({language})", costs)


def copy(runs: int) -> None:
    file = text("en")
    costs = harness.compare([*millrace(file), shell("cat {} >out && sync out", file)], runs)
    harness.print_costs(f"Copying the lines of {SIZE} to disk", costs)


def unpack(name: str, runs: int) -> None:
    program = shutil.which(name)
    if not program:
        print(f"{name} is not installed\n")
        return
    file = harness.generated(f"zipf-en.{name}", [program, "-c", text("en")])
    costs = harness.compare([*millrace(file, "--count"), shell(name + " -dc {} | wc -l >out", file)], runs)
    harness.print_costs(f"Counting the lines of {SIZE}, compressed with {name}", costs)


PARTS: dict[str, Callable[[int], None]] = {
    "read": read,
    "copy": copy,
    "gzip": partial(unpack, "gzip"),
    "zstd": partial(unpack, "zstd"),
}

if __name__ == "__main__":
    arguments = harness.parse_arguments(__doc__, list(PARTS))
    harness.print_heading("Text files", arguments.runs)
    for part in arguments.only:
        PARTS[part](arguments.runs)
