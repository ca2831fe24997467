"""A stand-in for Dataflow's REST API, after its published description. It runs nothing: a test says how jobs go."""

import json
import threading
from contextlib import ExitStack
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

from http_server import HttpServer, Reply

PROJECT, REGION, IMAGE = "mill-project", "europe-west1", "registry.example.com/mill/worker:1"
# Beam's Python SDK speaks REST, and treats the service as the real one, only if the endpoint has this word in it.
ROOT = "/sandbox"
JOBS = f"{ROOT}/v1b3/projects/{PROJECT}/locations/{REGION}/jobs"
ENDED = ("DONE", "FAILED", "CANCELLED", "DRAINED", "UPDATED")
PAGE = 2
FROM_GOOGLE = {"Metadata-Flavor": "Google"}


def refusal(status, message):
    return Reply(status, json.dumps({"error": {"code": status, "message": message}}))


def paged(name, items, query):
    start = int(query.get("pageToken", "+0"))
    rest = {"nextPageToken": f"+{start + PAGE}"} if items[start + PAGE :] else {}
    return {name: items[start : start + PAGE]} | rest


@dataclass
class Job:
    id: str
    request: dict
    own_files: dict  # What its own folder in the bucket held when it was created.
    states: list  # Each question about it drops the first, and the last stays.
    requested: list = field(default_factory=list)

    def summary(self):
        return {"id": self.id, "name": self.request["name"], "currentState": f"JOB_STATE_{self.states[0]}"}

    def in_full(self):
        return self.summary() | {"clientRequestId": self.request["clientRequestId"]}


class Dataflow:
    """Serves inside a `with` block, as does a metadata server whose tokens it asks for.

    New jobs go through `states`, and all have `messages` and `metrics`. `intercept` may answer a request instead.
    """

    def __init__(self, bucket):
        self.bucket, self.jobs, self.messages, self.metrics = bucket, [], [], []
        self.states = ["PENDING", "RUNNING", "DONE"]
        self.valid_tokens, self.intercept = set(), lambda _: None
        # The description has it both ways: a second job of a name fails, or the first is returned.
        self.refuses_duplicates = True
        self.api, self.metadata = HttpServer(self._answer), HttpServer(self._issue)
        self.endpoint = self.api.url + ROOT
        self._lock, self._servers = threading.Lock(), ExitStack()

    def __enter__(self):
        for server in (self.api, self.metadata):
            self._servers.enter_context(server)
        return self

    def __exit__(self, *_):
        self._servers.close()

    def environment(self, **settings):
        metadata = dict.fromkeys(("GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"), self.metadata.address)
        return self.bucket.environment(
            **metadata | {"CLOUDSDK_API_ENDPOINT_OVERRIDES_DATAFLOW": self.endpoint} | settings
        )

    def say(self, text, importance="BASIC", second=0):
        time, number = f"2027-01-01T00:00:{second:02}Z", str(len(self.messages))
        self.messages.append(
            {"id": number, "time": time, "messageText": text, "messageImportance": f"JOB_MESSAGE_{importance}"}
        )

    def _issue(self, request):
        path = urlsplit(request.target).path
        if path.endswith("/token"):
            self.valid_tokens.add(token := f"secret-token-{len(self.metadata.requests)}")
            body = {"access_token": token, "expires_in": 3600}
        elif path.endswith("/service-accounts/default/"):
            # Given an address, Google's library would ask one more service about it.
            body = {"email": "default", "scopes": []}
        else:
            return Reply(404 if "universe" in path else 200, PROJECT, FROM_GOOGLE | {"Content-Type": "text/plain"})
        return Reply(200, json.dumps(body), FROM_GOOGLE | {"Content-Type": "application/json"})

    def _answer(self, request):
        url = urlsplit(request.target)
        if request.headers.get("Authorization", "").removeprefix("Bearer ") not in self.valid_tokens:
            return refusal(401, "Request had invalid authentication credentials.")
        if not url.path.startswith(JOBS):
            return refusal(403, "Permission denied on this project.")
        with self._lock:
            parts = url.path.removeprefix(JOBS).split("/")[1:]
            answer = self.intercept(request) or self._route(request, parts, dict(parse_qsl(url.query)))
        return answer if isinstance(answer, Reply) else Reply(200, json.dumps(answer))

    def _route(self, request, parts, query):
        if request.method == "POST":
            return self._create(json.loads(request.body))
        if not parts:
            return paged("jobs", [job.summary() for job in reversed(self.jobs)], query)
        job = next(job for job in self.jobs if job.id == parts[0])
        if request.method == "PUT":
            return self._change(job, json.loads(request.body)["requestedState"].removeprefix("JOB_STATE_"))
        if parts[1:] == ["metrics"]:
            return {"metrics": self.metrics}
        if parts[1:] == ["messages"]:
            return paged("jobMessages", [m for m in self.messages if m["time"] >= query.get("startTime", "")], query)
        if query.get("view") == "JOB_VIEW_ALL":
            return job.in_full()
        summary, job.states = job.summary(), job.states[1:] or job.states
        return summary

    def _create(self, request):
        for job in self.jobs:
            is_repeat = job.request["clientRequestId"] == request["clientRequestId"]
            if job.request["name"] == request["name"] and (is_repeat or job.states[0] not in ENDED):
                return refusal(409, "The workflow could not be created.") if self.refuses_duplicates else job.in_full()
        folder = request["environment"]["sdkPipelineOptions"]["options"]["staging_location"].split("/", 3)[3]
        self.jobs.append(Job(f"2027-01-01_{len(self.jobs)}", request, self.bucket.contents(folder), list(self.states)))
        return self.jobs[-1].in_full()

    @staticmethod
    def _change(job, state):
        job.requested.append(state)
        if job.states[0] not in (("RUNNING",) if state == "DRAINING" else ("RUNNING", "DRAINING")):
            return refusal(400, "The job is not ready for that.")
        job.states = ["DRAINING"] if state == "DRAINING" else ["CANCELLING", "CANCELLED"]
        return job.summary()
