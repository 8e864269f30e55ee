"""CPU time and peak memory. Each `bench_*.py` has a `run_benchmarks()` that yields `Measurement`s."""

import os
import subprocess
import sys
import time
from dataclasses import KW_ONLY, dataclass

from threadpoolctl import threadpool_limits

MAX_COMPILATION_SECONDS = 10
# Code that prints the peak resident memory in kB. getrusage would report the parent's where that is higher.
PEAK_MEMORY_PROBE = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "LOKY_MAX_CPU_COUNT", "PARLAY_NUM_THREADS")


@dataclass
class Measurement:
    """The cost of one task for discerna and for a peer."""

    title: str
    peer: str
    peer_cost: float
    our_cost: float
    _: KW_ONLY
    results_match: bool
    unit: str = "s"

    def __str__(self):
        return (
            f"| {self.title} | {self.peer} | {self.peer_cost:.3g} {self.unit} | "
            f"{self.our_cost:.3g} {self.unit} | {self.peer_cost / self.our_cost:.3g}x "
            f"| {'yes' if self.results_match else 'NO'} |"
        )


def use_one_thread():
    """Limit the numerical libraries of this process and of its children to one thread."""
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    threadpool_limits(1)


def get_cpu_seconds():
    """Return the CPU time of this process and of its terminated children."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def measure_time(function, *, repeats=5, timeout=1.0):
    """Return the shortest CPU time of up to `repeats` calls of `function`, and its result.

    Stops after `timeout` seconds, though not at a short first run, which may have been compiling.
    """
    times = []
    while len(times) < repeats and (
        sum(times) < timeout or (len(times) == 1 and times[0] < MAX_COMPILATION_SECONDS)
    ):
        start = get_cpu_seconds()
        result = function()
        times.append(get_cpu_seconds() - start)
    return min(times), result


def measure_peak_memory(code):
    """Return the peak resident memory, in MB, of a new Python process that runs `code`."""
    process = subprocess.run(
        [sys.executable, "-c", code + PEAK_MEMORY_PROBE], capture_output=True, text=True, check=True
    )
    return int(process.stdout.split()[-1]) / 1024


def print_measurements(measurements):
    """Run the generator `measurements` on one thread, and print a Markdown row for each item."""
    use_one_thread()
    print("| Work | Peer | Peer's cost | Ours | Ratio | Same results |\n" + "|---" * 6 + "|")
    for measurement in measurements:
        print(measurement, flush=True)
