"""The files of Debian's minimal base system, for trying a worker where none of the program's libraries are."""

import shutil
from pathlib import Path

from tools import jars

SUITE = "bookworm"


def fetch() -> Path:
    """Its root, in the cache that all clones share. The packages are unpacked but not configured."""
    root = jars.CACHE.with_name(f"debian-{SUITE}")
    if not root.exists():
        listing = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)", f"Release: {SUITE}"]
        mirror = jars.output_of(listing).split()[0]
        partial = root.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        # With these it needs no privilege: it makes no devices, and sets no owners.
        as_root = ["unshare", "--map-root-user", "env", "container=lxc", "TAR_OPTIONS=--no-same-owner"]
        jars.output_of([*as_root, "/usr/sbin/debootstrap", "--variant=minbase", "--foreign", SUITE, partial, mirror])
        partial.rename(root)
    return root
