"""Requests to create a Dataflow job, in a form that can be compared."""

import re
from pathlib import Path

from dataflow_stand_in import PROJECT, REGION

# What `dataflow/with_beam.py requests` prints.
RECORDED = Path(__file__).with_name("dataflow") / "python_requests.json"

# Both SDKs take these as flags.
COMMON = {"runner": "DataflowRunner", "project": PROJECT, "region": REGION, "job_name": "words"}
FLAGS = {
    "finite": COMMON | {"num_workers": 3, "max_num_workers": 9, "autoscaling_algorithm": "THROUGHPUT_BASED"},
    "endless": COMMON | {"autoscaling_algorithm": "NONE"},
}
# Python takes these as flags too, and Millrace in --runnerOptions.
SETTINGS = {
    "finite": [
        "machine_type=n2-standard-8",
        "disk_size_gb=50",
        "network=mill",
        "subnetwork=regions/europe-west1/subnetworks/race",
        "use_public_ips=false",
        "number_of_worker_harness_threads=4",
        "service_account_email=miller@example.com",
        "worker_zone=europe-west1-b",
        "dataflow_kms_key=projects/p/locations/l/keyRings/r/cryptoKeys/k",
        "experiments=shuffle_mode=service",
        "dataflow_service_options=max_workflow_runtime_walltime_seconds=600",
        "labels=team=mill",
        "labels=nightly",
    ],
    "endless": ["disk_type=pd-ssd", "worker_region=europe-west4"],
}


def fields_of(request, service):
    """Each value by its path, without what changes from run to run. A list of texts is one value."""
    fields = {}

    def steady(text):
        text = text.replace(service.bucket.name, "BUCKET").replace(service.api.address, "SERVICE")
        return re.sub(r"words\.[0-9a-f.]+", "words.UNIQUE", re.sub("[0-9a-f]{64}", "SHA256", text))

    def add(path, value):
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            fields[path] = sorted(map(steady, value))
        elif path.endswith(("/display_data", "/packages")):
            fields[path] = sorted({key for item in value for key in item})
        elif isinstance(value, dict | list) and value:
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                add(f"{path}/{key}", item)
        else:
            fields[path] = steady(value) if isinstance(value, str) else value

    add("", request | {"clientRequestId": bool(request["clientRequestId"])})
    return fields
