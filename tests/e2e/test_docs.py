"""The manual stays true: its C++ is quoted from code that is compiled and run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/**/*.md")])
FENCED = re.compile(r"^ *```(\S*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def unindented(text):
    return "".join(f"\n{line.strip()}" for line in text.strip().splitlines()) + "\n"


def blocks_not_in(sources, markdown):
    blocks = [code for language, code in FENCED.findall(markdown) if language in ("cpp", "c++")]
    return [block for block in blocks if not any(unindented(block) in source for source in sources)]


def anchors(page):
    headings = re.findall(r"^#+ +(.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", page.read_text()))
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            broken.append(link)
    return broken


@pytest.fixture(scope="module")
def sources():
    files = [file for folder in ("tests", "examples") for file in (ROOT / folder).rglob("*.[ch]pp")]
    return [unindented(file.read_text()) for file in files]


@each_page
def test_cpp_blocks_are_excerpts_of_tests_or_examples(page, sources):
    assert blocks_not_in(sources, page.read_text()) == []


@each_page
def test_relative_links_resolve(page):
    assert broken_links(page) == []


def test_an_excerpt_must_be_whole_contiguous_lines():
    sources = [unindented("void f() {\n  one();\n  two();\n  three();\n}\n")]
    assert not blocks_not_in(sources, "```cpp\none();\ntwo();\n```")
    assert blocks_not_in(sources, "```cpp\none();\nthree();\n```")
    assert blocks_not_in(sources, "```cpp\nwo();\n```")


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `b`, c\n[x](#a-b-c) [x](page.md) [x](#d) [x](gone.md) `[](int)` [x](https://example.com)")
    assert broken_links(page) == ["#d", "gone.md"]
