"""Runs a command, and times it. If it serves a dashboard, asks for the page's data and the metrics every second."""

import http.client
import json
import re
import resource
import subprocess
import sys
import threading
import time


def poll(port: int, ended: threading.Event, answers: list[int]) -> None:
    while True:
        for path in ("/status.json", "/metrics"):
            connection = http.client.HTTPConnection("127.0.0.1", port)
            try:
                connection.request("GET", path)
                answers.append(len(connection.getresponse().read()))
            except (ConnectionError, http.client.IncompleteRead):
                return  # The job has ended.
        if ended.wait(1):
            return


def main() -> None:
    ended = threading.Event()
    answers: list[int] = []
    log = ""
    with open("printed", "wb") as output:
        start = time.perf_counter()
        job = subprocess.Popen(sys.argv[1:], stdout=output, stderr=subprocess.PIPE, text=True)
        for line in job.stderr or ():
            log += line
            if found := re.search(r"dashboard is at http://127\.0\.0\.1:(\d+)/", line):
                threading.Thread(target=poll, args=(int(found[1]), ended, answers)).start()
        job.wait()
        wall = time.perf_counter() - start
    ended.set()
    if job.returncode != 0 or (any(word.startswith("--ui") for word in sys.argv) and not answers):
        sys.exit(f"the job failed, or its dashboard never answered:\n{log}")
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(json.dumps([wall, usage.ru_utime + usage.ru_stime]))


if __name__ == "__main__":
    main()
