import subprocess
from pathlib import Path

import pytest
from programs import BIN, ROOT, TIMEOUT, error_of, output_of

STATEFUL_ALERT = BIN / "stateful_alert"
READINGS = f"--inputFile={ROOT}/examples/stateful_alert/readings.txt"
ALERTS = ["2024-03-01T10:02:30.000Z boiler is at 88.5", "2024-03-01T10:08:30.000Z pump is silent"]
LAST_READINGS = [f"2024-03-01T10:12:00.000Z {sensor} gave its last reading" for sensor in ("boiler", "pump")]


@pytest.mark.parametrize("option", ["--threads=1", "--threads=8", "--experiments=force_coders,restore_state"])
def test_readings_count_in_the_order_of_their_times(option):
    assert sorted(output_of(STATEFUL_ALERT, READINGS, option).splitlines()) == ALERTS + LAST_READINGS


def test_following_gives_the_alerts_before_the_input_ends():
    with subprocess.Popen([STATEFUL_ALERT, READINGS, "--follow"], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert sorted(process.stdout.readline().rstrip() for _ in ALERTS) == ALERTS
        finally:
            process.terminate()
        assert sorted(process.stdout.read().splitlines()) == LAST_READINGS
        assert process.wait(TIMEOUT) == 0


def test_a_bad_line_is_named():
    Path("readings.txt").write_text("2024-03-01T10:00:00Z pump 40\n2024-03-01T10:01:00Z pump high\n")
    assert "readings.txt:2: expected TIME SENSOR VALUE" in error_of(STATEFUL_ALERT, "--inputFile=readings.txt")
