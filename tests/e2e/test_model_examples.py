"""The examples of sessions, triggers and joins."""

import csv
import random
import signal
import subprocess
from datetime import UTC, datetime, timedelta

from programs import BIN, TIMEOUT, output_of


def test_user_sessions_sample():
    assert sorted(output_of(BIN / "user_sessions").splitlines()) == [
        "u1 2024-05-01T09:00:00.000Z 3000s 3",
        "u1 2024-05-01T14:00:00.000Z 120s 2",
        "u2 2024-05-01T09:05:00.000Z 600s 2",
        "u2 2024-05-01T11:00:00.000Z 0s 1",
    ]


def test_user_sessions_equal_a_plain_loop(tmp_path):
    draw = random.Random(1)
    start = datetime(2024, 5, 1, tzinfo=UTC)
    views = [(f"u{draw.randrange(20)}", start + timedelta(minutes=draw.randrange(2000))) for _ in range(3000)]
    file = tmp_path / "views.csv"
    file.write_text("user,time\n" + "".join(f"{user},{time.isoformat()}\n" for user, time in views))

    sessions = []
    for user, time in sorted(views):
        if not sessions or sessions[-1][0] != user or time - sessions[-1][1][-1] >= timedelta(minutes=15):
            sessions.append((user, []))
        sessions[-1][1].append(time)
    expected = [
        f"{user} {times[0]:%Y-%m-%dT%H:%M:%S}.000Z {(times[-1] - times[0]).total_seconds():.0f}s {len(times)}"
        for user, times in sessions
    ]
    assert sorted(output_of(BIN / "user_sessions", f"--inputFile={file}", "--gap=15min").splitlines()) == expected


def test_leaderboard_sample():
    lines = [line.removeprefix("2024-05-01T12:00:00.000Z ") for line in output_of(BIN / "leaderboard").splitlines()]
    assert [sorted(lines[:2]), sorted(lines[2:4]), lines[4:]] == [
        ["blue 2 early", "red 3 early"],
        ["blue 2 on-time", "red 7 on-time"],
        ["blue 8 late"],
    ]


def test_leaderboard_follows_a_file(tmp_path):
    file = tmp_path / "scores.csv"
    # A lone jump in time would not move the watermark.
    file.write_text("team,points,time\nred,3,2024-05-01T12:05:00Z\n" + 2 * "blue,1,2024-05-01T13:30:00Z\n")
    command = ["timeout", str(TIMEOUT), BIN / "leaderboard", f"--inputFile={file}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=tmp_path) as job:
        try:
            assert job.stdout.readline() == "2024-05-01T12:00:00.000Z red 3 on-time\n"
            with file.open("a") as scores:
                scores.write("red,4,2024-05-01T12:50:00Z\n")
            assert "2024-05-01T12:00:00.000Z red 7 late\n" in job.stdout
        finally:
            job.send_signal(signal.SIGTERM)


def rows_of(*command):
    header, *rows = csv.reader(output_of(*command).splitlines())
    assert header == ["id", "sku", "name", "quantity"]
    return sorted(rows)


def test_join_sample():
    assert rows_of(BIN / "join") == [
        ["1", "RYE", "Rye flour", "2"],
        ["2", "OAT", "Oats, rolled", "1"],
        ["3", "RYE", "Rye flour", "5"],
        ["4", "TEFF", "", "1"],
    ]


def test_join_files(tmp_path):
    orders, products = tmp_path / "orders.csv", tmp_path / "products.csv"
    orders.write_text("id,sku,quantity\n7,A,1\n8,B,2\n")
    products.write_text("name,sku\nSpelt,B\nMillet,C\n")
    rows = rows_of(BIN / "join", f"--orders={orders}", f"--products={products}")
    assert rows == [["7", "A", "", "1"], ["8", "B", "Spelt", "2"]]
