"""The dashboard as a browser and Prometheus see it, and over a real broker."""

import os
import shutil
from pathlib import Path

import pytest
from dashboard import BY_MINUTE, NOON, SQL, Dashboard, append, requests
from programs import BIN, TIMEOUT, run

from tools import promtool

pytestmark = pytest.mark.skipif(os.environ.get("MILLRACE_SERVICES") != "1", reason="./run test --services")

MARKUP = "<img src=x onerror=alert(1)><b>bold"
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture
def page():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=1000 * TIMEOUT)
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE).new_page()


def test_the_page_names_a_stalled_input(page):
    from playwright.sync_api import expect

    errors, fetched = [], []
    page.on("pageerror", errors.append)
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("request", lambda request: fetched.append(request.url))
    append(f"{MARKUP}.log", requests(0, 10, 200))
    append("stalled.log", requests(5))
    with Dashboard(*BY_MINUTE) as job:
        page.goto(job.url)
        answer = page.locator("#windows h3")
        expect(answer).to_contain_text("logs/stalled.log has been quiet")
        expect(page.locator("#inputs tr", has_text="holds the watermark")).to_contain_text("logs/stalled.log")
        expect(page.locator("#graph [data-level=trouble]")).to_have_count(1)

        append(f"{MARKUP}.log", f"{MARKUP}\n")
        expect(page.locator("#rejects code")).to_have_text(MARKUP)
        expect(page.locator("#inputs code").last).to_have_text(f"logs/{MARKUP}.log")
        expect(page.locator("main img")).to_have_count(0)

        boxes = job.status()["graph"]["boxes"]
        page.get_by_role("button", name="Expand all").click()
        expect(page.locator("#graph .box")).to_have_count(sum(not box["composite"] for box in boxes))
        page.get_by_role("button", name="Collapse all").click()
        expect(page.locator("#graph .box")).to_have_count(sum(box["parent"] is None for box in boxes))
        page.locator("#graph button").first.click()
        expect(page.locator("#graph .group")).to_have_count(1)
        with page.expect_download() as download:
            page.get_by_role("link", name="Graphviz").click()
        assert Path(download.value.path()).read_text().startswith("digraph")

        append("stalled.log", requests(210))
        expect(answer).not_to_contain_text("stalled.log")
        expect(page.locator("#lost")).to_be_hidden()
        assert errors == []
    expect(page.locator("#lost")).to_be_visible()
    assert all(url.startswith(job.url) for url in fetched)


def test_promtool_accepts_the_metrics():
    def check(text):
        result = run(promtool.find(), "check", "metrics", input=text)
        return result.returncode, result.stdout + result.stderr

    append(os.fsdecode(b'"\\\xff.log'), requests(0) + "no request\n")
    Path("in").write_text("one\n")
    with Dashboard(*BY_MINUTE) as sql, Dashboard(BIN / "test_main_program", "--inputFile=in", "--follow") as program:
        sql.status(lambda status: status["rejects"] and status["checkpoints"]["count"] and status["inputs"])
        program.status(lambda status: len({metric["kind"] for metric in status["metrics"]}) == 3)
        texts = [job.ask("/metrics").text for job in (sql, program)]
    assert "millrace_input_backlog_bytes{" in texts[0]
    assert "millrace_user_distribution_sum{" in texts[1]
    assert [check(text) for text in texts] == [(0, "")] * 2
    assert check(texts[0].replace("_total", ""))[0] != 0


def test_a_partition_with_an_open_transaction_is_named_and_no_password_shown(kafka):
    from test_kafka_read import producer_of, send
    from test_sql_kafka import table

    from tools.kafka.broker import PASSWORD

    topic = kafka.create_topic(partitions=2)
    send(
        kafka, topic, [(part, f'{{"ts": "2024-05-01 12:0{n}:00"}}', int(NOON)) for part, n in [(0, 0), (1, 0), (0, 5)]]
    )
    producer = producer_of(kafka, transactions=topic)
    producer.begin_transaction()
    send(kafka, topic, [(1, "{}", 0)] * 3, producer)
    columns = "ts TIMESTAMP, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND"
    script = table(kafka, topic, columns, **{"properties.sasl.password": PASSWORD})
    with Dashboard(*SQL, "--follow", script + "SELECT COUNT(*) FROM t GROUP BY TUMBLE(ts, INTERVAL '1' MINUTE)") as job:
        status = job.status(lambda status: status["records_read"] == 3 and status["inputs"][1]["backlog"])
        assert [(one["name"], one["backlog"]) for one in status["inputs"]] == [(f"{topic}[0]", 0), (f"{topic}[1]", 3)]
        assert status["windows"][0]["headline"].startswith(f"{topic}[1] ")
        assert not any(PASSWORD in job.ask(path).text for path in ("/status.json", "/metrics", "/graph.dot"))
    producer.abort_transaction(TIMEOUT)
