"""What the Dataflow tests need Beam's Python SDK for. It runs in a network namespace that has only `lo`.

requests                        prints the SDK's own requests for a finite job and an endless one
run ENDPOINT BOOT JOB FOLDER    runs the job of a request on a job server; FOLDER is a copy of the bucket
"""

import json
import os
import socket
import sys
from pathlib import Path
from queue import SimpleQueue

from dataflow_requests import FLAGS, SETTINGS, fields_of
from dataflow_stand_in import IMAGE, Dataflow
from http_server import HOST
from object_stores import GcsBucket


def submit(kind, service):
    import apache_beam as beam
    from apache_beam.options.pipeline_options import GoogleCloudOptions, PipelineOptions
    from apache_beam.transforms.periodicsequence import PeriodicImpulse

    flags = [f"--{name}={value}" for name, value in FLAGS[kind].items()]
    flags += [f"--{setting}".replace("use_public_ips=false", "no_use_public_ips") for setting in SETTINGS[kind]]
    flags += [f"--temp_location={service.bucket.url}/temp", f"--sdk_container_image={IMAGE}"]
    flags += [f"--dataflow_endpoint=http://{HOST}", "--sdk_location=container"]
    pipeline = beam.Pipeline(options=PipelineOptions(flags))
    # Its check of the flags refuses a port.
    pipeline.options.view_as(GoogleCloudOptions).dataflow_endpoint = service.endpoint
    if kind == "finite":
        words = pipeline | beam.Create(["mill race"]) | beam.FlatMap(str.split)
    else:
        words = pipeline | PeriodicImpulse() | beam.WindowInto(beam.window.FixedWindows(60))
    words | beam.combiners.Count.PerElement()
    pipeline.run(test_runner_api=False)


def allow_only_loopback(event, arguments):
    """Ends the program before the SDK tries an endpoint that the environment has failed to name."""
    if event == "socket.getaddrinfo" and arguments[0] != HOST:
        print(f"the SDK wants to reach {arguments[0]}", file=sys.stderr, flush=True)
        os._exit(1)


def requests():
    with Dataflow(GcsBucket()) as service:
        environment = service.environment(GOOGLE_AUTH_TRUST_BOUNDARY_ENABLED="false")
        sys.addaudithook(allow_only_loopback)
        os.environ.clear()
        os.environ.update(environment)
        from apache_beam.options.pipeline_options import PipelineOptions
        from google.cloud import dataflow
        from google.protobuf import json_format

        service.states = ["DONE"]
        recorded = {}
        for kind in FLAGS:
            submit(kind, service)
            # It sends enums as numbers.
            job = json_format.ParseDict(service.jobs[-1].request, dataflow.Job.pb()())
            request = json_format.MessageToDict(job)
            # It lists every option that it has, for any runner. Those at their defaults are left out.
            options = request["environment"]["sdkPipelineOptions"]["options"]
            for name, default in PipelineOptions([]).get_all_options().items():
                if name != "streaming" and name in options and options[name] in (default, []):
                    del options[name]
            recorded[kind] = fields_of(request, service)
    cases = [",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in sorted(f.items())) for f in recorded.values()]
    print("{" + ",\n".join(f'"{kind}": {{\n{case}\n}}' for kind, case in zip(recorded, cases, strict=True)) + "}")


def run(endpoint, boot, request, folder):
    import grpc
    from apache_beam.portability.api import beam_artifact_api_pb2 as artifacts
    from apache_beam.portability.api import beam_artifact_api_pb2_grpc, beam_job_api_pb2_grpc
    from apache_beam.portability.api import beam_job_api_pb2 as jobs
    from apache_beam.portability.api import beam_runner_api_pb2 as model
    from apache_beam.runners.pipeline_utils import validate_pipeline_graph
    from google.cloud import dataflow
    from google.protobuf import json_format

    def read(url):
        return Path(folder, url.split("/", 3)[3]).read_bytes()

    # This refuses a field or a value that Google's description lacks.
    job = json_format.Parse(Path(request).read_text(), dataflow.Job.pb()())
    pipeline = model.Pipeline.FromString(read(job.environment.sdk_pipeline_options["options"]["pipelineUrl"]))
    validate_pipeline_graph(pipeline)
    (image,) = job.environment.worker_pools[0].sdk_harness_container_images
    environment = pipeline.components.environments[image.environment_id]
    assert environment.urn == "beam:env:docker:v1"
    assert model.DockerPayload.FromString(environment.payload).container_image == image.container_image
    # The image's entry point, without the image.
    environment.urn, environment.payload = "beam:env:process:v1", model.ProcessPayload(command=boot).SerializeToString()

    channel = grpc.insecure_channel(endpoint)
    service = beam_job_api_pb2_grpc.JobServiceStub(channel)
    prepared = service.Prepare(jobs.PrepareJobRequest(pipeline=pipeline, job_name=job.name, pipeline_options={}))
    answers = SimpleQueue()
    answers.put(artifacts.ArtifactResponseWrapper(staging_token=prepared.staging_session_token))
    staging = beam_artifact_api_pb2_grpc.ArtifactStagingServiceStub(channel)
    for asked in staging.ReverseArtifactRetrievalService(iter(answers.get, None)):
        data = read(model.ArtifactUrlPayload.FromString(asked.get_artifact.artifact.type_payload).url)
        for at in range(0, len(data), 1 << 20):
            answers.put(artifacts.ArtifactResponseWrapper(get_artifact_response={"data": data[at : at + (1 << 20)]}))
        answers.put(artifacts.ArtifactResponseWrapper(get_artifact_response={}, is_last=True))
    answers.put(None)
    started = service.Run(jobs.RunJobRequest(preparation_id=prepared.preparation_id))
    *_, last = service.GetStateStream(jobs.GetJobStateRequest(job_id=started.job_id))
    print(jobs.JobState.Enum.Name(last.state))


if __name__ == "__main__":
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("this runs only in a network namespace that has only lo")
    {"requests": requests, "run": run}[sys.argv[1]](*sys.argv[2:])
