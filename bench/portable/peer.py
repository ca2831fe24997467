"""peer words|json FILE ENDPOINT MASTER SLOTS: the job in Beam's Python SDK, with a process for each TaskManager."""

import json
import os
import re
import sys
from pathlib import Path
from typing import Any

import apache_beam as beam
import orjson
from apache_beam.options.pipeline_options import PipelineOptions

from bench import harness


class Options(PipelineOptions):  # type: ignore[misc]
    """The SDK passes on only the options that it knows. tools/runners explains this one."""

    @classmethod
    def _add_argparse_args(cls, parser: Any) -> None:
        parser.add_argument("--pipeline_resources_detector_factory_class", default="NothingToUpload")


def traffic(line: bytes) -> tuple[str, int]:
    request = orjson.loads(line)
    return request["path"], request["bytes"]


def totals(pipeline: Any, job: str, file: str) -> Any:
    if job == "words":
        letters = re.compile(r"[^\W\d_]+")
        lines = pipeline | beam.io.ReadFromText(file)
        pairs = lines | beam.FlatMap(lambda line: [(word, 1) for word in letters.findall(line)])
    else:
        pairs = pipeline | beam.io.ReadFromText(file, coder=beam.coders.BytesCoder()) | beam.Map(traffic)
    # Types select the SDK's compiled coders, and its compiled combiner adds in 64 bits.
    pairs.element_type = beam.typehints.KV[str, int]
    return pairs | beam.CombinePerKey(beam.transforms.cy_combiners.SumInt64Fn()).with_output_types(pairs.element_type)


def main(job: str, file: str, endpoint: str, master: str, slots: str) -> None:
    worker = Path(__file__).with_name("worker")
    variables = {"PYTHON": sys.executable, "PYTHONPATH": os.environ["PYTHONPATH"]}
    options = Options(
        [],
        runner="PortableRunner",
        job_endpoint=endpoint,
        flink_master=master,
        object_reuse=True,
        faster_copy=True,
        parallelism=int(slots),
        environment_type="PROCESS",
        environment_config=json.dumps({"command": str(worker), "env": variables}),
        environment_cache_millis=10_000,
        max_bundle_size=1_000_000,
        sdk_location="container",
    )
    pipeline = beam.Pipeline(options=options)
    separator = ": " if job == "words" else ","
    lines = totals(pipeline, job, file) | beam.MapTuple(lambda key, total: f"{key}{separator}{total}")
    lines | beam.io.WriteToText(str(Path("out").resolve()))
    harness.time_job(lambda: pipeline.run().wait_until_finish())


if __name__ == "__main__":
    main(*sys.argv[1:])
