"""One suite of model tests (tests/portable/suite) on every runner, against the table in the docs."""

import re

import pytest
from programs import BIN, ROOT, error_of, output_of
from runner_fixtures import job_server

COLUMNS = ("embedded", "prism", "flink", "spark")
INPUTS = {"finite": "Finite", "scripted": "Endless", "endless": "Endless"}


def documented(column):
    """Whether docs/runners.md says that each case runs, by its input and name."""
    rows = re.findall(r"^\| (Finite|Endless) \| (.+?) \| (.+) \|$", (ROOT / "docs/runners.md").read_text(), re.M)
    return {(kind, name): cells.split(" | ")[COLUMNS.index(column)] == "Yes" for kind, name, cells in rows}


def run_suite(group, prefix=(), flags=()):
    """Each case's refusal, which is empty if it has passed, and the job's metrics."""
    report = output_of(*prefix, BIN / "test_model_suite", f"--group={group}", *flags, timeout=600)
    lines = [line.split("\t") for line in report.splitlines()]
    cases = {line[1]: line[2] for line in lines if line[0] == "case"}
    return cases, {(line[1], line[2]): line[3] for line in lines if line[0] == "metric"}


@pytest.mark.parametrize("group", INPUTS)
@pytest.mark.parametrize("column", COLUMNS)
def test_cases_pass_or_are_refused_as_documented(column, group):
    prefix, flags = [], []
    if column != "embedded":
        server = job_server(column)
        prefix, flags = server.prefix, [*server.flags, "--environmentType=PROCESS", "--parallelism=2"]
    if column == "flink" and group != "finite":
        # Otherwise a job that takes checkpoints outlives its input.
        flags.append("--runnerOptions=shutdown_sources_after_idle_ms=0")
    cases, metrics = run_suite(group, prefix, flags)

    table = documented(column)
    assert cases
    assert {name: not refusal for name, refusal in cases.items()} == {
        name: table[INPUTS[group], name] for name in cases
    }
    for name, refusal in cases.items():
        assert not refusal or (refusal.startswith(f"{name}/") and column.title() in refusal)
    if group == "finite":
        assert metrics["items", "ParDo, Flatten, bundles and metrics/Sort"] == "6 0 0 0 0"
        assert metrics["values", "ParDo, Flatten, bundles and metrics/Sort"] == "0 6 70 1 26"
    if group == "finite" or (group == "scripted" and column != "spark"):
        assert metrics["passed", "Fixed and sliding windows/Once"] == "4 0 0 0 0"
    if group == "finite" and column == "prism":
        # Only Prism asks for them.
        assert ("dynamic_splits", "Splittable DoFns/SlowCount") in metrics


def unnamed(server):
    return ["--runner=PortableRunner", *(flag for flag in server.flags if not flag.startswith("--runner="))]


@pytest.mark.parametrize("workers", ["LOOPBACK", "PROCESS"])
def test_prism_is_recognised_and_loses_nothing_of_reads_whose_input_is_scattered(workers):
    prism = job_server("prism")
    cases, _ = run_suite("scattered", prism.prefix, [*unnamed(prism), f"--environmentType={workers}"])
    assert cases == {"Endless reads of scattered input": ""}


def test_what_prism_cannot_do_is_refused_although_it_is_not_named():
    prism = job_server("prism")
    flags = [*unnamed(prism), "--group=scripted", "--only=Endless side"]
    error = error_of(*prism.prefix, BIN / "test_model_suite", *flags)
    assert re.search("Endless side inputs/.+: Prism does not wait", error)


def test_endless_side_inputs_work_on_flink_without_checkpoints():
    flink = job_server("flink")
    flags = [*unnamed(flink), "--runnerOptions=checkpointing_interval=-1", "--only=Endless side"]
    cases, _ = run_suite("scripted", flink.prefix, flags)
    assert cases == {"Endless side inputs": ""}
