"""Includes point one way, as docs/architecture.md says."""

import os
import re

from programs import ROOT

ENGINE_ADDITIONS = ["engine/sql", "engine/portable", "engine/monitor", "engine/embed"]
# What the files of each folder may not include.
FORBIDDEN = {
    "windowing": ["engine", "connectors", "cli"],
    "engine": ["connectors", "cli"],
    "connectors": ["cli"],
    "engine/runtime": ENGINE_ADDITIONS,
    "engine/state": ENGINE_ADDITIONS,
    "engine/checkpoint": ENGINE_ADDITIONS,
}
NOT_THE_PRODUCT = ["tests", "examples", "bench"]


def included_by(path, text):
    own = re.findall(r"^\s*#\s*include\s*[<\"]millrace/(.*)[>\"]", text, re.MULTILINE)
    beside = re.findall(r"^\s*#\s*include\s*\"(?!millrace/)(.*)\"", text, re.MULTILINE)
    return own + [os.path.normpath(os.path.join(os.path.dirname(path), name)) for name in beside]


def wrong_includes(path, text):
    forbidden = [other for folder, others in FORBIDDEN.items() if path.startswith(f"{folder}/") for other in others]
    prefixes = tuple(f"{folder}/" for folder in forbidden + NOT_THE_PRODUCT)
    return [f"{path} includes {name}" for name in included_by(path, text) if name.startswith(prefixes)]


def test_includes_point_one_way():
    files = [file for top in ("windowing", "engine", "connectors", "cli") for file in (ROOT / top).rglob("*.[ch]pp")]
    assert files
    assert [fault for file in files for fault in wrong_includes(str(file.relative_to(ROOT)), file.read_text())] == []


def test_a_wrong_include_is_noticed():
    assert wrong_includes("engine/runtime/a.cpp", "#include <millrace/engine/sql/b.hpp>")
    assert wrong_includes("connectors/text/a.cpp", '#include "../../cli/b.hpp"')
    assert not wrong_includes("engine/sql/a.cpp", "#include <millrace/engine/runtime/b.hpp>")
