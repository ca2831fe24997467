"""Runs clang-tidy on every C++ file that is new or changed.

A file that passes leaves a marker, named after its contents and the checks, in the user's cache folder. For machines
without those, .ci/tidy-passed lists the files that had passed when it was written. A header is checked through a source
that includes it.
"""

import argparse
import functools
import hashlib
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MARKERS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "millrace" / "clang-tidy"
RECORD = ROOT / ".ci" / "tidy-passed"
CLANG_TIDY = "clang-tidy-19"
INCLUDE = re.compile(r'^#include (?:<millrace/(.+)>|"(.+)")', re.MULTILINE)


def output_of(*command: str) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout


def project_files() -> list[Path]:
    names = output_of("git", "ls-files", "--cached", "--others", "--exclude-standard", "*.cpp", "*.hpp").splitlines()
    return [ROOT / name for name in names if (ROOT / name).exists()]


@functools.cache
def marker_of(file: Path) -> Path:
    digest = hashlib.sha256(f"{CLANG_TIDY} {file.relative_to(ROOT)}".encode())
    digest.update((ROOT / ".clang-tidy").read_bytes())
    digest.update(file.read_bytes())
    return MARKERS / digest.hexdigest()


def entry_of(file: Path) -> str:
    return f"{marker_of(file).name[:16]} {file.relative_to(ROOT)}\n"


def passed(files: list[Path]) -> set[Path]:
    recorded = set(RECORD.read_text().splitlines(keepends=True))
    return {file for file in files if entry_of(file) in recorded or marker_of(file).exists()}


@functools.cache
def direct_includes(file: Path) -> set[Path]:
    names = [public or local for public, local in INCLUDE.findall(file.read_text())]
    candidates = (folder / name for name in names for folder in (ROOT, file.parent, ROOT / "tests"))
    return {candidate.resolve() for candidate in candidates if candidate.is_file()}


@functools.cache
def covered_by(source: Path) -> set[Path]:
    """The source itself and every header of ours that it includes."""
    found, pending = {source}, [source]
    while pending:
        new = direct_includes(pending.pop()) - found
        found |= new
        pending += new
    return found


def choose(files: list[Path]) -> list[Path]:
    """The files to run on, so that each one that has not passed is covered."""
    sources = [file for file in files if file.suffix == ".cpp"]
    unchecked = sorted(set(files) - passed(files))
    chosen: list[Path] = []
    for file in sorted(unchecked, key=lambda file: file.suffix != ".cpp"):
        if not any(file in covered_by(source) for source in chosen):
            includers = [source for source in sources if file in covered_by(source)]
            # A source that names the header itself is the likeliest to instantiate its templates.
            chosen.append(max(includers, key=lambda source: file in direct_includes(source), default=file))
    return chosen


def check(file: Path) -> bool:
    markers = [marker_of(covered) for covered in covered_by(file)]
    command = [CLANG_TIDY, "-p", "build", "--quiet", "--extra-arg=-Wno-error", str(file)]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout + result.stderr, flush=True)
        return False
    for marker in markers:
        marker.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--record", action="store_true", help="check nothing, and list what has passed in tidy-passed")
    parser.add_argument("files", nargs="*", type=Path, help="check these, whether or not they have passed before")
    arguments = parser.parse_args()
    if arguments.record:
        RECORD.write_text("".join(map(entry_of, sorted(passed(project_files())))))
        return 0
    MARKERS.mkdir(parents=True, exist_ok=True)
    chosen = [file.resolve() for file in arguments.files] or choose(project_files())
    print(f"clang-tidy: checking {len(chosen)} files", flush=True)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        failures = list(pool.map(check, chosen)).count(False)
    print(f"clang-tidy: findings in {failures} of them")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
