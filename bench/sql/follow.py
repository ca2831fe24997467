"""follow.py COMMAND...: runs an endless query into ./out.csv, drains it once it has begun, and reports its cost."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

if __name__ == "__main__":
    with Path("out.csv").open("wb") as output:
        start = time.perf_counter()
        process = subprocess.Popen(sys.argv[1:], stdout=output)
        # Input of less than a window gives nothing until it is drained.
        while os.fstat(output.fileno()).st_size == 0 and time.perf_counter() < start + 2:
            if process.poll() is not None:
                sys.exit("the query ended by itself")
            time.sleep(0.002)
        process.send_signal(signal.SIGINT)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    print(json.dumps([time.perf_counter() - start, usage.ru_utime + usage.ru_stime]))
    sys.exit(process.returncode)
