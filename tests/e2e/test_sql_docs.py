"""Every ```sql block of the manual is run by `millrace sql`, in an empty folder that the blocks of its page share.

- A fenced block straight after it, with no language or with text, csv or json, is what it must print: a table, CSV,
  JSON Lines, or its error. Rows may come in any order unless the query ends with an ORDER BY.
- What a block creates, later blocks of the page can use.
- A comment on the line before a block changes what is done with it:
    <!-- file: NAME -->     the block, in any language, is saved under that name
    <!-- options: ... -->   these are added to the command line
    <!-- not run: WHY -->   it is only parsed
"""

import re
import shlex
from pathlib import Path

import pytest
from programs import BIN, ROOT, run

BLOCK = re.compile(r"^(?:<!-- ([\w ]+): (.*?) -->\n+)?```(\S*)\n((?s:.*?))^```$", re.MULTILINE)
STATEMENT = re.compile(r"""(?:--.*|'[^']*'|"[^"]*"|[^;])+""")
DEFINITION = re.compile(r"(\s|--.*\n)*(CREATE|DROP)\b", re.IGNORECASE)
PAGES = [page for page in sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")]) if "```sql" in page.read_text()]


def is_ordered(sql):
    while (flatter := re.sub(r"\([^()]*\)", "", sql)) != sql:
        sql = flatter
    return "ORDER BY" in sql.upper()


def lines_of(text, ordered):
    """Without the padding and rules of a table."""
    lines = [" ".join(line.split()) for line in text.splitlines() if re.search(r"[^\s+|=\u2500-\u257f-]", line)]
    return lines if ordered else sorted(lines)


def mistake_in(sql, earlier, options, shown):
    """None if the example is right."""
    script = " ".join(f"{statement};" for statement in earlier) + "\n" + sql
    for style in ("table", "csv", "jsonl"):
        result = run(BIN / "millrace", "sql", f"--format={style}", *options, script)
        if result.returncode != 0:
            cause = re.sub(r"^.*?:\d+:\d+: ", "", shown or "", count=1).strip()
            return None if cause and cause in result.stderr else result.stderr
        if shown is None or lines_of(result.stdout, is_ordered(sql)) == lines_of(shown, is_ordered(sql)):
            return None
    return run(BIN / "millrace", "sql", "--format=table", *options, script).stdout


def syntax_error_in(sql):
    """A script is parsed whole before its first statement runs, and this one fails there."""
    error = run(BIN / "millrace", "sql", f"DROP VIEW parsed_whole;\n{sql}").stderr
    return None if 'no view "parsed_whole"' in error else error


def mistakes_in(markdown):
    blocks = list(BLOCK.finditer(markdown))
    earlier, mistakes = [], []
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        note, argument, language, text = block.groups()
        if note == "file":
            Path(argument).parent.mkdir(parents=True, exist_ok=True)
            Path(argument).write_text(text)
        if language != "sql":
            continue
        is_shown = following and not markdown[block.end() : following.start()].strip() and not following[1]
        shown = following[4] if is_shown and following[3] in ("", "text", "csv", "json") else None
        if note == "not run":
            mistake = syntax_error_in(text)
        else:
            statements = STATEMENT.findall(text)
            own = [statement for statement in statements if DEFINITION.match(statement)]
            mistake = mistake_in(text, earlier, shlex.split(argument) if note == "options" else [], shown)
            earlier += own if mistake is None else []
        if mistake is not None:
            mistakes.append(f"{text}gives\n{mistake}")
    return mistakes


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_give_what_is_shown(page):
    mistakes = mistakes_in(page.read_text())
    assert not mistakes, "\n".join(mistakes)


@pytest.mark.parametrize(
    ("markdown", "count"),
    [
        ("```sql\nSELECT 1 AS a\n```\n\n```\na\n1\n```", 0),
        ("```sql\nSELECT 1 AS a\n```\n\n```\na\n2\n```", 1),
        ("```sql\nVALUES 1, 2 ORDER BY 1\n```\n```csv\ncolumn1\n2\n1\n```", 1),
        ("```sql\nSELECT a\n```", 1),
        ("<!-- not run: no server -->\n```sql\nSELECT a FROM t\n```", 0),
        ("<!-- not run: no server -->\n```sql\nSELECT FROM t\n```", 1),
    ],
)
def test_a_wrong_example_is_noticed(markdown, count):
    assert len(mistakes_in(markdown)) == count
