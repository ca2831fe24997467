"""DataflowRunner, against a stand-in for the service. Nothing here has met the real one."""

# ruff: noqa: F811
import hashlib
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import pytest
from dataflow_requests import FLAGS, RECORDED, SETTINGS, fields_of
from dataflow_stand_in import IMAGE, PROJECT, REGION, ROOT, Dataflow, refusal
from faulty_proxy import FaultyProxy, forward
from http_server import HOST, HttpServer, Request
from object_stores import GcsBucket, cloud_environment
from programs import BIN, TIMEOUT, error_of, output_of, run, wait_until
from runner_fixtures import namespace, prism  # noqa: F401

from tools.runners.fetch import fetch

FINITE = [BIN / "test_submission_program", "--lines=grain,secrets", "--key=hunter2", "--appends"]
ENDLESS = [*FINITE, "--endless"]
OPTIONS, POOL = "/environment/sdkPipelineOptions/options/", "/environment/workerPools/0/"

needs_beam = pytest.mark.skipif(
    os.environ.get("MILLRACE_LONG") != "1", reason="needs Beam's Python SDK: ./run test --services --long"
)


@pytest.fixture(scope="module")
def bucket():
    """One for all tests, so that programs are uploaded once."""
    return GcsBucket()


@pytest.fixture
def service(bucket):
    for name in secrets_in(bucket):
        forward(
            bucket.address, Request("DELETE", f"/storage/v1/b/{bucket.name}/o/{quote(name, '')}", {"Host": HOST}, b"")
        )
    with Dataflow(bucket) as stand_in:
        yield stand_in


def flags(bucket_url, **changes):
    usual = {"project": PROJECT, "region": REGION, "tempLocation": f"{bucket_url}/temp/", "environmentConfig": IMAGE}
    return ["--runner=DataflowRunner", *(f"--{name}={value}" for name, value in (usual | changes).items() if value)]


def submit(service, *command, how=run, **settings):
    return how(*command, *flags(service.bucket.url), env=service.environment(**settings))


def secrets_in(bucket):
    return [name for name in bucket.names() if name.endswith("-launch")]


@contextmanager
def following(service, *command):
    """The submitting process, and its job once that has been asked about."""
    arguments = [*command, *flags(service.bucket.url)]
    with (
        Path("log").open("w") as log,
        subprocess.Popen(arguments, env=service.environment(), stdin=subprocess.DEVNULL, stderr=log) as process,
    ):
        try:
            logged("state is", process)
            yield process, service.jobs[-1]
        finally:
            process.kill()


def logged(text, process):
    wait_until(lambda: process.poll() is not None or text in Path("log").read_text())
    assert text in Path("log").read_text()


def with_beam(server, *arguments):
    folders = os.pathsep.join(str(Path(__file__).parents[2] / name) for name in (".", "tests/services", "tests/e2e"))
    script = RECORDED.with_name("with_beam.py")
    return output_of(*server.prefix, sys.executable, script, *arguments, env=os.environ | {"PYTHONPATH": folders})


# Each field in which our request differs from the Python SDK's: what ours is, or None if we leave it out.
DIFFERENCES = {
    # Which SDK asks.
    "/environment/userAgent/name": lambda _: "Millrace",
    "/environment/userAgent/version": lambda _: re.search(
        r"project\(millrace VERSION (\S+)", (Path(__file__).parents[2] / "CMakeLists.txt").read_text()
    )[1],
    # The id is each SDK's own choice.
    POOL + "sdkHarnessContainerImages/0/environmentId": lambda _: "millrace",
    # Python needs a process for each core. One of ours uses them all.
    POOL + "sdkHarnessContainerImages/0/useSingleCorePerContainer": lambda _: False,
    "/environment/experiments": lambda theirs: [name for name in theirs if name != "use_multiple_sdk_containers"],
    OPTIONS + "experiments": lambda theirs: [name for name in theirs if name != "use_multiple_sdk_containers"],
    # How the console shows the options. A program's own options may be secret, so we show none of them.
    "/environment/sdkPipelineOptions/display_data": None,
    # The labels again, as they were typed.
    OPTIONS + "labels": None,
    # How Python's workers load Python code.
    OPTIONS + "beam_plugins": None,
    OPTIONS + "pickle_library": None,
    OPTIONS + "save_main_session": None,
    OPTIONS + "sdk_location": None,
}
# Each SDK lists what its own workers can do.
CAPABILITIES = POOL + "sdkHarnessContainerImages/0/capabilities"


@pytest.mark.parametrize(("kind", "program"), [("finite", FINITE), ("endless", ENDLESS)])
def test_the_request_is_that_of_beams_python_sdk(service, kind, program):
    given = [f"--{name}={value}" for name, value in FLAGS[kind].items()] + [f"--environmentConfig={IMAGE}"]
    given += [f"--tempLocation={service.bucket.url}/temp", f"--runnerOptions={','.join(SETTINGS[kind])}"]
    output_of(*program, *given, env=service.environment())
    ours, theirs = fields_of(service.jobs[0].request, service), json.loads(RECORDED.read_text())[kind]

    only_ours = set(ours.pop(CAPABILITIES)) - set(theirs.pop(CAPABILITIES))
    # Beam's Go SDK declares these to Dataflow too.
    protocols = ("multi_core_bundle_processing", "monitoring_info_short_ids", "progress_reporting")
    assert only_ours == {f"beam:protocol:{name}:v1" for name in protocols}
    for path, change in DIFFERENCES.items():
        value = theirs.pop(path, None)
        if change:
            theirs[path] = change(value)
    assert ours == theirs


@needs_beam
def test_the_recorded_requests_are_what_the_python_sdk_sends(namespace):
    assert with_beam(namespace, "requests") == RECORDED.read_text()


@needs_beam
def test_what_is_staged_runs_on_prism(service, prism):
    submit(service, *FINITE, f"--runnerOptions={','.join(SETTINGS['finite'])}", how=output_of)
    Path("request").write_text(json.dumps(service.jobs[0].request))
    for name, data in (service.bucket.contents("temp/millrace/") | service.jobs[0].own_files).items():
        Path("bucket", name).parent.mkdir(parents=True, exist_ok=True)
        Path("bucket", name).write_bytes(data)
    assert with_beam(prism, "run", prism.endpoint, BIN / "millrace-boot", "request", "bucket") == "DONE\n"
    assert sorted(Path("out-appended").read_text().split()) == ["grain", "hunter2"]


def test_files_are_staged_once_and_secrets_only_for_the_job(service):
    first, second = (
        submit(service, *FINITE, f"--runnerOptions=stagingLocation={service.bucket.url}/once") for _ in "12"
    )
    job = service.jobs[0]
    objects = service.bucket.contents("once/") | job.own_files
    environment = job.request["environment"]
    options = environment["sdkPipelineOptions"]["options"]
    pipeline = objects[options["pipelineUrl"].removeprefix(service.bucket.url + "/")]
    assert hashlib.sha256(pipeline).hexdigest() == options["pipelineProtoHash"]
    packages = environment["workerPools"][0]["packages"]
    for package in packages:
        name = package["location"].removeprefix(f"storage.googleapis.com/{service.bucket.name}/")
        assert name.endswith("/" + package["name"])
        assert hashlib.sha256(objects[name]).hexdigest() == package["name"][:64]
        assert f"{service.bucket.url}/{name}".encode() in pipeline
    assert FINITE[0].read_bytes() in objects.values()
    assert f"staged {len(packages) + 1} files" in first.stderr
    assert "staged 2 files" in second.stderr

    (secret,) = (name for name, data in objects.items() if b"hunter2" in data)
    assert secret.endswith("-launch")
    assert secrets_in(service.bucket) == []
    assert not re.search("hunter2|secret-token", json.dumps(job.request) + first.stderr)
    assert len({job.request["name"] for job in service.jobs}) == 2
    assert re.fullmatch("test-submission-program-[0-9a-f]{8}", job.request["name"])


def metric(name, value, *, step="Act", space="millrace.default", origin="user", **context):
    kind = "distribution" if isinstance(value, dict) else "scalar"
    return {
        "name": {"origin": origin, "name": name, "context": {"step": step, "namespace": space} | context},
        kind: value,
    }


def test_it_follows_messages_and_metrics(service):
    service.states = ["PENDING", "RUNNING", "RUNNING", "DONE"]
    service.metrics = [
        metric("lines", 9, tentative="true"),
        metric("lines", 1e18),
        metric("lines", 8, tentative="true"),
        metric("lines", 2, step="Act#2"),
        metric("lines", 100, origin="dataflow/v1b3"),
        metric("length", {"count": 2, "sum": 12, "min": 5, "max": 7}, space="text"),
        metric("bad", 4, space="millrace.rejects", tentative="true"),
    ]

    def add_messages(request):
        if "/messages" in request.target and "pageToken" not in request.target:
            for _ in range(3):
                service.say(f"message {len(service.messages)}\x1b", second=len(service.messages) // 4)

    service.intercept = add_messages
    done = submit(service, *FINITE, "--jobName=9 Wheels_é.")
    assert done.stdout == f"{10**18} lines of 5 to 7 bytes, 4 bad\n", done.stderr
    assert re.findall(r"message (\d+)\\x1b", done.stderr) == [str(number) for number in range(12)]
    assert re.findall(r"state is (\w+)", done.stderr) == ["PENDING", "RUNNING", "DONE"]
    assert f"/dataflow/jobs/{REGION}/{service.jobs[0].id}?project={PROJECT}" in done.stderr
    assert service.jobs[0].request["name"] == "job-9-wheels"


def test_a_failure_says_why(service):
    service.states = ["RUNNING", "FAILED"]
    service.say("Error message from worker: generic::unknown: Act: the wheel is stuck\npassed through:\n==>", "ERROR")
    service.say("Workflow failed. Causes: a work item has failed 4 times.", "ERROR")
    assert submit(service, *FINITE, "--logLevel=off", how=error_of) == f"{FINITE[0].name}: Act: the wheel is stuck\n"
    assert secrets_in(service.bucket) == []

    # The reason can come after the state.
    service.messages.clear()
    with following(service, *FINITE) as (process, _):
        wait_until(lambda: secrets_in(service.bucket) == [])
        service.say("Startup of the worker pool failed: out of quota.", "ERROR")
        assert process.wait(TIMEOUT) == 1
    assert Path("log").read_text().endswith(f"{FINITE[0].name}: Startup of the worker pool failed: out of quota.\n")


def test_an_interrupt_cancels_a_finite_job_as_soon_as_it_can_be(service):
    service.states = ["PENDING"]
    with following(service, *FINITE) as (process, job):
        process.send_signal(signal.SIGINT)
        logged("not ready for that", process)
        assert secrets_in(service.bucket)
        job.states = ["RUNNING"]
        assert process.wait(TIMEOUT) == 128 + signal.SIGINT
    assert (job.states, set(job.requested)) == (["CANCELLED"], {"CANCELLED"})
    assert secrets_in(service.bucket) == []


@pytest.mark.parametrize("is_impatient", [False, True])
def test_an_interrupt_drains_an_endless_job_and_a_second_cancels_it(service, is_impatient):
    service.states = ["RUNNING"]
    with following(service, *ENDLESS) as (process, job):
        process.send_signal(signal.SIGTERM)
        logged("state is DRAINING", process)
        if is_impatient:
            process.send_signal(signal.SIGTERM)
        else:
            job.states = ["DRAINED"]
        assert process.wait(TIMEOUT) == (128 + signal.SIGTERM if is_impatient else 0)
    assert job.requested == ["DRAINING", "CANCELLED"][: 1 + is_impatient]
    assert secrets_in(service.bucket) == []


def test_an_interrupt_while_staging_creates_no_job(service):
    def interrupt_at_the_secret(request):
        if request.method == "POST" and "-launch" in request.target:
            process.send_signal(signal.SIGINT)
            logged("stopping", process)
        return forward(service.bucket.address, request)

    with HttpServer(interrupt_at_the_secret) as front, Path("log").open("w") as log:
        process = subprocess.Popen(
            FINITE + flags(service.bucket.url), env=service.environment(via=front.url), stderr=log
        )
        assert process.wait(TIMEOUT) == 128 + signal.SIGINT
    assert (service.jobs, secrets_in(service.bucket)) == ([], [])


@pytest.mark.parametrize("refuses_duplicates", [True, False])
def test_a_detached_job_runs_on_and_keeps_its_name(service, refuses_duplicates):
    service.states, service.refuses_duplicates = ["RUNNING"], refuses_duplicates
    done = submit(service, *ENDLESS, "--runnerOptions=detach=true")
    (job,), (secret,) = service.jobs, secrets_in(service.bucket)
    assert (done.returncode, job.requested) == (0, [])
    assert f"gcloud dataflow jobs cancel {job.id}" in done.stderr
    assert secret in done.stderr

    assert f"an active job named test-submission-program already, {job.id}" in submit(service, *ENDLESS, how=error_of)
    assert (service.jobs, job.requested, secrets_in(service.bucket)) == ([job], [], [secret])


@pytest.mark.parametrize("refuses_duplicates", [True, False])
def test_lost_answers_and_busy_servers_make_one_job(service, refuses_duplicates):
    service.refuses_duplicates, lost = refuses_duplicates, []

    def lose_the_first_answers(request):
        reply = forward(service.api.address, request)
        return lost.append(reply) if request.method == "POST" and len(lost) < 2 else reply

    service.say("the only message")
    staging = f"staging_location={service.bucket.url}/faulty"
    with (
        HttpServer(lose_the_first_answers) as front,
        FaultyProxy(front.address, rate=1, faults=("429", "503"), most_in_a_row=1) as api,
        FaultyProxy(service.bucket.address, rate=0.1, most_in_a_row=1) as store,
    ):
        done = submit(service, *FINITE, f"--runnerOptions=dataflow_endpoint={api.url}{ROOT}/,{staging}", via=store.url)
    assert done.returncode == 0, done.stderr
    assert (len(service.jobs), len(lost), done.stderr.count("the only message")) == (1, 2, 1)
    assert {"429", "503"} <= set(api.injected)
    assert FINITE[0].read_bytes() in service.bucket.contents("faulty/").values()
    assert secrets_in(service.bucket) == []


def test_an_outage_and_an_expired_token_leave_the_job_alone(service):
    service.states = ["RUNNING"]
    with following(service, *FINITE) as (process, job):
        service.intercept = lambda _: refusal(503, "unavailable")
        logged("the job carries on", process)
        service.valid_tokens.clear()
        job.states, service.intercept = ["DONE"], lambda _: None
        assert process.wait(TIMEOUT) == 0
    assert job.requested == []


@pytest.mark.parametrize(("ending", "code"), [("DONE", 0), ("FAILED", 1)])
def test_refused_messages_do_not_change_how_a_job_ends(service, ending, code):
    service.states = ["RUNNING", ending]
    service.intercept = lambda request: "/messages" in request.target and refusal(403, "no")
    done = submit(service, *FINITE)
    assert (done.returncode, secrets_in(service.bucket)) == (code, []), done.stderr
    assert done.stderr.count("could not read the job's messages") == 1
    assert "may still be running" not in done.stderr


def test_revoked_credentials_end_the_following(service):
    def issue(request):
        return refusal(400, "invalid_grant") if service.jobs else forward(service.metadata.address, request)

    service.intercept = lambda _: service.jobs and refusal(401, "Invalid Credentials")
    with HttpServer(issue) as issuer:
        error = submit(service, *FINITE, GCE_METADATA_HOST=issuer.address).stderr
    assert re.search("are refused .* may still be running", error)


@pytest.mark.parametrize("status", [403, 503])
def test_a_job_that_cannot_be_cancelled_is_said_to_run_on(service, status):
    service.states = ["RUNNING"]
    service.intercept = lambda request: request.method == "PUT" and refusal(status, "no")
    with following(service, *FINITE) as (process, job):
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT) == 1
    (secret,) = secrets_in(service.bucket)
    last_line = Path("log").read_text().splitlines()[-1]
    assert f"may still be running. `gcloud dataflow jobs cancel {job.id}" in last_line
    assert secret in last_line


def test_output_to_a_workers_disk_is_refused(service):
    error = submit(service, FINITE[0], "--lines=grain", how=error_of)
    assert re.search("TextIO.Write.*: out-.* would be on the disk of one of Dataflow's workers", error)
    assert service.jobs == []


def test_workers_keep_rejects_in_the_temp_location(bucket):
    runner = ["--runner=PrismRunner", f"--jobServer={fetch('prism')}", "--environmentType=PROCESS"]
    options = ["--lines=bad,grain,bad", "--onBadRecord=reject", f"--tempLocation={bucket.url}/kept/", "--jobName=sift"]
    assert output_of(FINITE[0], *runner, *options, env=bucket.environment()).endswith(" 2 bad\n")
    kept = b"".join(bucket.contents("kept/sift/rejects/").values())
    assert [json.loads(line)["reason"] for line in kept.splitlines()] == ["not grain"] * 2
    assert not Path(".millrace").exists()


def test_refusals_say_why(service):
    def error(bucket=service.bucket.url, project=PROJECT, **settings):
        text = error_of(*FINITE, *flags(bucket, project=project), env=service.environment(**settings))
        assert (service.jobs, secrets_in(service.bucket)) == ([], [])
        assert not re.search("secret-token|refresh-me", text)
        return text

    assert "no Google credentials were found" in error(NO_GCE_CHECK="true")
    assert "Permission denied on this project.; the credentials are those of" in error(project="another")
    assert re.search("gs://nowhere/temp/.*the bucket does not exist", error(bucket="gs://nowhere"))
    with HttpServer(lambda _: refusal(400, "invalid_grant")) as issuer:
        user = {"type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": "refresh-me"}
        Path("key.json").write_text(json.dumps(user | {"token_uri": issuer.url}))
        assert "credentials of the user in key.json are refused" in error(GOOGLE_APPLICATION_CREDENTIALS="key.json")
    service.intercept = lambda _: refusal(401, "Invalid Credentials")
    assert "Dataflow refuses the credentials (HTTP 401: Invalid Credentials;" in error()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"project": "", "environmentConfig": ""}, "needs --project=ID and --environmentConfig=IMAGE"),
        ({"region": "", "tempLocation": ""}, "needs --region=NAME and --tempLocation="),
        ({"project": "123456"}, "not a project's id"),
        ({"project": "a/../b"}, "not a project's id"),
        ({"region": "europe-west1-b"}, "not a region"),
        ({"tempLocation": "/tmp"}, "gs://BUCKET/FOLDER"),
        ({"tempLocation": "gs:///temp"}, "gs://BUCKET/FOLDER"),
        ({"numWorkers": -1}, "not a number above 0"),
        ({"numWorkers": 4, "maxNumWorkers": 3}, "--numWorkers=4 is more than --maxNumWorkers=3"),
        ({"autoscalingAlgorithm": "BASIC"}, "not NONE or THROUGHPUT_BASED"),
        ({"environmentType": "PROCESS"}, "not DOCKER"),
        ({"parallelism": 2}, "--parallelism is not for DataflowRunner"),
        ({"runnerOptions": "machine_typo=x"}, 'did you mean "machine_type"'),
        ({"runnerOptions": "network"}, "network needs a value"),
        ({"runnerOptions": "workerMachineType=a,machine_type=b"}, "machine_type is given twice"),
        ({"runnerOptions": "disk_size_gb=50GB"}, "not a number above 0"),
        ({"runnerOptions": "use_public_ips=no"}, "not true or false"),
        ({"runnerOptions": "labels=Team=mill"}, "small letters"),
        ({"runnerOptions": "labels==mill"}, "small letters"),
        ({"runnerOptions": "worker_zone=a,worker_region=b"}, "and not both"),
        ({"runnerOptions": "network=\udcff"}, "not UTF-8"),
        ({"runnerOptions": "detach=true"}, "is for endless jobs"),
    ],
)
def test_wrong_options_are_refused_before_any_request(changes, message):
    with HttpServer(lambda _: refusal(400, "no")) as server:
        environment = cloud_environment(
            STORAGE_EMULATOR_HOST=server.url,
            CLOUDSDK_API_ENDPOINT_OVERRIDES_DATAFLOW=server.url,
            GCE_METADATA_HOST=server.address,
        )
        done = run(*FINITE, *flags("gs://bucket", **changes), env=environment)
    assert (done.returncode, server.requests) == (2, []), done.stderr
    assert message in done.stderr
