"""CPU time on one thread and peak memory beside those of a peer, as one table.

python benchmarks/run.py [NAME ...]     such as: validation search
"""

import sys
import warnings
from importlib import import_module
from pathlib import Path

from timing import print_measurements

from discerna import Notice


def run_benchmarks(names):
    for name in names:
        yield from import_module(f"bench_{name}").run_benchmarks()


if __name__ == "__main__":
    warnings.simplefilter("ignore", Notice)
    all_names = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    print_measurements(run_benchmarks(sys.argv[1:] or all_names))
