"""On a Debian 12 that has only its base system, the package and the README's commands set up all that they need."""

import os
import shutil
import subprocess

import pytest
from outside_projects import COUNTS, WORDS, copy_project, copy_work_tree, is_long, make_package, makes_packages
from programs import ROOT, output_of

from tools.runners import bare_debian

pytestmark = [is_long, pytest.mark.skipif(os.geteuid() != 0, reason="installing packages in a chroot takes root")]

# How this machine reaches package mirrors.
NETWORK_SETTINGS = ["/etc/resolv.conf", "/etc/hosts", "/etc/pip.conf", "/usr/local/share/ca-certificates"]
PASSED_ON = ["http_proxy", "https_proxy", "no_proxy", "CMAKE_BUILD_PARALLEL_LEVEL", "CCACHE_MAXSIZE"]
# The mounts and all processes end with the command.
ENTER = """
root=$1 cache=$2; shift 2
mount -t proc proc "$root/proc"
mount --rbind /dev "$root/dev"
mount --rbind /sys "$root/sys"
[ -z "$cache" ] || mount --bind "$cache" "$root/var/cache/ccache"
exec chroot "$root" "$@"
"""


class Machine:
    """A copy of the base system. It shares the compiler cache, if there is one: `ccache -k cache_dir`."""

    def __init__(self, root):
        self.root = root
        self.home = root / "root"
        self.cache = output_of("ccache", "-k", "cache_dir").strip() if shutil.which("ccache") else ""
        if self.cache:
            os.makedirs(self.cache, exist_ok=True)
        output_of("cp", "--archive", bare_debian.fetch(), root)
        (root / "var/cache/ccache").mkdir()
        self.shell("container=lxc /debootstrap/debootstrap --second-stage")
        self.use_this_machines_mirrors()
        (root / "etc/dpkg/dpkg.cfg.d/quick").write_text("force-unsafe-io\n")
        # No package may start a server.
        (root / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
        (root / "usr/sbin/policy-rc.d").chmod(0o755)

    def use_this_machines_mirrors(self):
        settings = filter(os.path.exists, NETWORK_SETTINGS)
        output_of("cp", "--recursive", "--dereference", "--remove-destination", "--parents", *settings, self.root)
        listing = ["apt-get", "indextargets", "--format", "deb $(REPO_URI) $(RELEASE) main", "Origin: Debian"]
        sources = sorted(set(output_of(*listing).splitlines(keepends=True)))
        (self.root / "etc/apt/sources.list").write_text("".join(sources))
        fetching = output_of(
            "apt-config", "dump", "--no-empty", "Acquire::http", "Acquire::Check-Valid-Until", "Acquire::Check-Date"
        )
        (self.root / "etc/apt/apt.conf.d/99mirrors").write_text(fetching)

    def shell(self, script, **options):
        environment = {name: os.environ[name] for name in PASSED_ON if name in os.environ} | {
            "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": "/root",
            "DEBIAN_FRONTEND": "noninteractive",
            "CCACHE_DIR": "/var/cache/ccache",
        }
        apart = [
            "unshare",
            "--mount",
            "--pid",
            "--fork",
            "--kill-child",
            "sh",
            "-ec",
            ENTER,
            "sh",
            self.root,
            self.cache,
        ]
        return output_of(*apart, "/bin/sh", "-ec", f"cd; {script}", env=environment, timeout=4 * 3600, **options)


@pytest.fixture
def machine(tmp_path):
    yield Machine(tmp_path / "debian")
    shutil.rmtree(tmp_path / "debian")


@makes_packages
def test_the_package_brings_what_it_needs(machine):
    shutil.copy(make_package("package"), machine.home / "millrace.deb")
    machine.shell("apt-get update; apt-get install --yes --no-install-recommends ./millrace.deb")
    assert not (machine.root / "usr/bin/g++").exists()
    assert machine.shell("millrace sql 'SELECT 6 * 7 AS n'") == "n\n42\n"

    copy_project(machine.home / "project")
    machine.shell("dpkg --remove millrace; apt-get install --yes ./millrace.deb")
    machine.shell("cmake -S project -B out; cmake --build out --target wordcount sql_filter kafka_windowed_count")
    assert sorted(machine.shell("out/wordcount --inputFile=-", input=WORDS).splitlines()) == COUNTS
    assert machine.shell("out/sql_filter --inputFile=-", input="2\n-3\n") == "-3\n"


def test_the_readmes_commands(machine):
    commands = [line.split("#")[0].strip() for line in (ROOT / "README.md").read_text().splitlines()]
    assert {"./run wordcount", "./run test"} <= set(commands)
    copy_work_tree(machine.home / "millrace")
    assert "the: " in machine.shell("cd millrace; ./run wordcount")
    assert "100% tests passed" in machine.shell("cd millrace; ./run test", stderr=subprocess.STDOUT)
