"""Word count and a SQL query outside the checkout, in each way that the manual gives."""

import os
import re
import shutil
from pathlib import Path

import pytest
from outside_projects import COUNTS, WORDS, copy_project, copy_work_tree, is_long, make_package, makes_packages
from programs import BUILD, ROOT, output_of


def build_project(*targets, setting):
    copy_project("project")
    # Unoptimised and cached, to be quick.
    environment = os.environ | {"CCACHE_BASEDIR": os.getcwd(), "CCACHE_NOHASHDIR": "1"}
    if shutil.which("ccache"):
        environment["CMAKE_CXX_COMPILER_LAUNCHER"] = "ccache"
    output_of("cmake", "-S", "project", "-B", "out", "-DCMAKE_BUILD_TYPE=None", setting, env=environment)
    build = ["cmake", "--build", "out", "--parallel", str(os.cpu_count()), "--target", "all", *targets]
    output_of(*build, env=environment, timeout=3600)
    assert sorted(output_of("out/wordcount", "--inputFile=-", input=WORDS).splitlines()) == COUNTS


def check_sql_filter():
    assert output_of("out/sql_filter", "--inputFile=-", input="2\n-3\n") == "-3\n"


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return make_package(tmp_path_factory.mktemp("package"))


def field_of(package, name):
    return set(re.findall(r"(?:^|, )([^ ,\n]+)", output_of("dpkg-deb", "--field", package, name)))


def test_installation_can_be_moved(tmp_path):
    output_of("cmake", "--install", BUILD, "--prefix", "staged")
    prefix = Path("staged").rename(tmp_path / "moved")
    assert [file for file in prefix.rglob("*.cmake") if f"{ROOT}/" in file.read_text()] == []
    assert {"README.md", "CHANGELOG.md", "docs"} <= set(os.listdir(prefix / "share/doc/millrace"))
    copy_project("project")
    output_of("cmake", "-S", "project", "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert f"millrace_DIR:PATH={prefix}/" in Path("out/CMakeCache.txt").read_text()


@makes_packages
def test_debian_package(package, tmp_path):
    output_of("dpkg-deb", "--extract", package, ".")
    for file in ("man/man1/millrace.1.gz", "bash-completion/completions/millrace", "zsh/vendor-completions/_millrace"):
        assert Path("usr/share", file).is_file()
    assert output_of("usr/bin/millrace", "sql", "SELECT 6 * 7 AS n") == "n\n42\n"
    build_project("sql_filter", "kafka_windowed_count", setting=f"-DCMAKE_PREFIX_PATH={tmp_path}/usr")
    check_sql_filter()
    assert "--inputTopic" in output_of("out/kafka_windowed_count", "--help")


@makes_packages
def test_debian_package_depends_on_every_library_that_is_linked_or_loaded(package):
    output_of("dpkg-deb", "--extract", package, ".")
    libraries = {
        name.decode() for name in re.findall(rb"lib[\w+-]+\.so\.[\d.]+", Path("usr/bin/millrace").read_bytes())
    }
    assert {"libc.so.6", "libcurl.so.4"} <= libraries
    depends = field_of(package, "Depends")
    found = output_of("dpkg-query", "--search", *(f"*-linux-gnu/{name}" for name in libraries))
    for owner in {line.split(":")[0] for line in found.splitlines()}:
        provided = output_of("dpkg-query", "--show", "--showformat=${Provides}", owner).replace(",", " ").split()
        assert {owner, *provided} & depends
    assert {"libboost1.81-dev", "librdkafka-dev"} <= field_of(package, "Recommends")


@is_long
def test_fetch_content(tmp_path):
    copy_work_tree("millrace")
    build_project("sql_filter", setting=f"-DMILLRACE_URL={(tmp_path / 'millrace').as_uri()}")
    check_sql_filter()
