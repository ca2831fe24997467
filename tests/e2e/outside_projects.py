"""What tests need to use Millrace as someone without this checkout does."""

import os
import shutil
from pathlib import Path

import pytest
from programs import BUILD, ROOT, output_of

WORDS = "to be:or not to be\n"
COUNTS = ["be: 2", "not: 1", "or: 1", "to: 2"]

is_long = pytest.mark.skipif(os.environ.get("MILLRACE_LONG") != "1", reason="a long run")
makes_packages = pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="dpkg-dev is not installed")


def copy_project(folder):
    """A user's CMake project. Its programs are the examples'."""
    shutil.copytree(Path(__file__).parent / "outside", folder)
    for name in ("wordcount", "sql_filter", "kafka_windowed_count"):
        shutil.copy(ROOT / "examples" / name / "main.cpp", Path(folder, f"{name}.cpp"))


def copy_work_tree(folder):
    """A repository of it as it is now, so that changes are tested before they are committed."""
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns("build", ".git", ".*_cache", "__pycache__"))
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    output_of(*git, "init", "--initial-branch=main")
    output_of(*git, "add", ".")
    output_of(*git, "commit", "--no-gpg-sign", "--message=Snapshot")


def make_package(folder):
    """As ./run package does, from what is built."""
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, timeout=600)
    (package,) = Path(folder).glob("millrace_*.deb")
    return package.resolve()
