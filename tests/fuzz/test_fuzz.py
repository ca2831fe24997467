"""Runs each libFuzzer program from its seeds, for MILLRACE_FUZZ_SECONDS."""

import os
import re
from pathlib import Path

import pytest
from programs import BIN, BUILD, ROOT, run

SECONDS = int(os.environ.get("MILLRACE_FUZZ_SECONDS", "600"))

pytestmark = pytest.mark.skipif(os.environ.get("MILLRACE_LONG") != "1", reason="needs --long")


def sql_seeds():
    files = sorted((ROOT / "tests" / "sql_language" / "cases").glob("*.sql"))
    cases = [case for file in files for case in file.read_text().split("\n\n")]
    return [re.sub(r"^(>>?|=|!) .*", "", case, flags=re.MULTILINE) for case in cases] + [
        "CREATE EXTERNAL TABLE t (s BIGINT NOT NULL, ts AS PROCTIME(), e TIMESTAMP, PRIMARY KEY (s),"
        " WATERMARK FOR e AS e - INTERVAL '5' SECOND) TYPE text LOCATION '~x://u:p@h' TBLPROPERTIES '{}';"
        " EXPLAIN INSERT INTO t (s) SELECT COUNT(*) FROM t GROUP BY TUMBLE(e, INTERVAL '1' HOUR)"
    ]


def csv_seeds():
    tables = [
        'id,name,when,ok\n1,"a, ""b""",2024-01-31 10:00:00+01:00,true\n2,"x\ny",2024-02-01T00:00:00Z,\\N\n',
        "Report\r\n\r\nday;price;share\r\n31.01.2024;1.234,50;5%\r\n01.02.2024;-7,1e3;\r\n;;\r\n",
        'sep=|\n1|13:05:09.25|Jan 31, 2024|\'=1\n2|1:05 PM|1/31/2024| "q" \n',
        'a\tb\t\ta\n0.5\t"[1,2]"\tNaN\t9223372036854775808\n',
    ]
    return tables + [table * 2 for table in tables]


def log_seeds():
    return [
        '10.0.0.1 - bo [31/Jan/2024:10:00:00 +0100] "GET /a?b=\\x22 HTTP/1.1" 200 5 "-" "curl \\"8\\""\n',
        "<34>Jan 31 10:00:00 host su[12]: failed\nFeb  1 00:00:00 host kernel: up\n",
        '<165>1 2024-01-31T10:00:00.003Z host app 1 ID7 [a@1 k="v\\]"][b@1] text\n',
        'ts=2024-01-31T10:00:00Z msg="a \\"b\\" \\u00e9\\n" n=-5 ok\n',
        "2024-03-31 02:30:00,123 WARN skipped hour\n",
        '$remote_addr [$time_local] "$request" ${status}x $request_time $msec\n'
        '::1 [31/Jan/2024:10:00:00 +0000] "GET / HTTP/2" 200x 0.5 1706695200.5\n',
        "log_format main escape=json '$time_iso8601 ' \"$http_user_agent\";\n2024-01-31T10:00:00+00:00 a\\\\b\n",
    ]


def write_all(folder, texts):
    Path(folder).mkdir()
    paths = [Path(folder, str(number)) for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text.encode())
    return paths


def fuzz(name, *arguments):
    """A failing input is kept in the build folder."""
    limits = ["-timeout=20", "-rss_limit_mb=3000", f"-artifact_prefix={BUILD}/fuzz-{name}-"]
    result = run(BIN / f"fuzz_{name}", *limits, *arguments, timeout=SECONDS + 600, errors="replace")
    assert result.returncode == 0, result.stderr[-8000:]
    return result.stderr


@pytest.mark.parametrize(("name", "seeds"), [("sql", sql_seeds), ("csv", csv_seeds), ("log", log_seeds)])
def test_no_input_breaks_the_parser(name, seeds):
    write_all("corpus", seeds())
    report = fuzz(name, f"-max_total_time={SECONDS}", "-max_len=2048", "corpus")
    print(name, re.findall(r"#.*\tDONE.*", report))
    assert "\tNEW " in report, "no input reached new code, so nothing is instrumented"


def test_the_deepest_statements_fit_the_stack_under_the_address_sanitizer():
    sums = "id" + " + id" * 290
    statements = [
        "SELECT " + "ABS(" * 195 + "id" + ")" * 195 + " FROM emp",
        "SELECT id" + " + id" * 498 + " FROM emp",
        "SELECT id FROM (" * 98 + f"SELECT {sums} AS id FROM emp" + ") ORDER BY 1 LIMIT 9" * 98,
        "SELECT " + "(SELECT " * 60 + sums + ")" * 60 + " FROM emp",
        "WITH t0 AS (TABLE emp)"
        + "".join(f", t{i + 1} AS (SELECT id{' + 1' * 290} AS id FROM t{i} WHERE id > {i})" for i in range(195))
        + " TABLE t195",
    ]
    fuzz("sql", "-timeout=300", *write_all("deep", [f"EXPLAIN {statement}" for statement in statements]))
