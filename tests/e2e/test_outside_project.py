"""A project outside the checkout builds word count, in both ways that the manual gives."""

import os
import shutil
from pathlib import Path

from programs import BUILD, ROOT, output_of


def check_project_builds_and_counts(*settings):
    shutil.copytree(Path(__file__).parent / "outside", "project")
    shutil.copy(ROOT / "examples/wordcount/main.cpp", "project")
    # Unoptimised and cached, to be quick.
    environment = os.environ | {"CCACHE_BASEDIR": os.getcwd(), "CCACHE_NOHASHDIR": "1"}
    if shutil.which("ccache"):
        environment["CMAKE_CXX_COMPILER_LAUNCHER"] = "ccache"
    output_of("cmake", "-S", "project", "-B", "out", "-DCMAKE_BUILD_TYPE=None", *settings, env=environment)
    output_of("cmake", "--build", "out", "--parallel", str(os.cpu_count()), env=environment, timeout=1800)

    counts = output_of("out/wordcount", "--inputFile=-", input="to be:or not to be\n")
    assert sorted(counts.splitlines()) == ["be: 2", "not: 1", "or: 1", "to: 2"]


def test_installed_package(tmp_path):
    output_of("cmake", "--install", BUILD, "--prefix", "staged")
    prefix = Path("staged").rename(tmp_path / "moved")
    assert [file for file in prefix.rglob("*.cmake") if f"{ROOT}/" in file.read_text()] == []
    check_project_builds_and_counts(f"-DCMAKE_PREFIX_PATH={prefix}", f"-DEXAMPLES={ROOT}/examples")
    assert output_of("out/sql_filter", "--inputFile=-", input="2\n-3\n") == "-3\n"
    assert "--inputTopic" in output_of("out/kafka_windowed_count", "--help")


def test_fetch_content(tmp_path):
    # A repository of the work tree as it is now, so that changes are tested before they are committed.
    shutil.copytree(ROOT, "millrace", ignore=shutil.ignore_patterns("build", ".*"))
    git = ["git", "-C", "millrace", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    output_of(*git, "init", "--initial-branch=main")
    output_of(*git, "add", ".")
    output_of(*git, "commit", "--no-gpg-sign", "--message=Snapshot")
    check_project_builds_and_counts(f"-DMILLRACE_URL={(tmp_path / 'millrace').as_uri()}")
