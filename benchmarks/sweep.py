"""CPU seconds and peak memory of every command and method, on pairs of shapes that differ tenfold.

    python benchmarks/sweep.py [--only CASE ...] [--shapes SHAPE ...] [--interfaces NAME ...] [--profile]

Each case reads a Parquet file on one thread, in a fork of a process that has imported the libraries. The
memory is the peak beyond that of this process. A refusal is a valid outcome. It needs Linux.
"""

import argparse
import contextlib
import importlib
import io
import json
import multiprocessing
import re
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import simulate_classes
from timing import use_one_thread

import discerna
from discerna.commands.registry import COMMANDS, load_reference
from discerna.core.base import Classifier
from discerna.estimators.registry import get_method_classes, get_regressor_classes
lazy from discerna import cli
lazy from discerna.reporting import html
lazy from discerna.workbench import jobs, runs, store, table

SHAPES = {
    "30x5": {"n_samples": 30, "n_features": 5},
    "300x5": {"n_samples": 300, "n_features": 5},
    "2000x20": {"n_samples": 2000, "n_features": 20},
    "20000x20": {"n_samples": 20_000, "n_features": 20},
    "200000x20": {"n_samples": 200_000, "n_features": 20},
    "100x500": {"n_samples": 100, "n_features": 500, "separation": 12},
    "100x5000": {"n_samples": 100, "n_features": 5000, "separation": 12},
    "2000x200": {"n_samples": 2000, "n_features": 200},
    "2000x2000": {"n_samples": 2000, "n_features": 2000},
    "10-classes": {"n_samples": 300, "n_features": 30, "n_classes": 10, "separation": 5},
    "100-classes": {"n_samples": 3000, "n_features": 30, "n_classes": 100, "separation": 5},
    "imbalance": {"n_samples": 20_000, "n_features": 30, "proportions": [0.989, 0.01, 0.001]},
    "gaps": {"n_samples": 2000, "n_features": 100},
}
CASES = {
    **{
        command: (command, {})
        for command in ("inspect", "compare", "discriminant", "biomarkers", "pca", "factor", "cluster")
    },
    "authenticate": ("authenticate", {"target": "c0"}),
    "regress": ("regress", {"response": "v0"}),
    **{name: ("fit", {"method": name}) for name in get_method_classes(Classifier)},
    **{name: ("cluster", {"method": name}) for name in ("fuzzy", "dbscan", "agglomerative")},
    **{
        f"{name}-regression": ("regress", {"response": "v0", "method": name})
        for name in get_regressor_classes()
    },
}
PRELOADED_MODULES = ("numba", "scipy.stats", "sklearn.ensemble", "sklearn.neural_network", "sklearn.svm")
SAMPLING_SECONDS = 0.02
MIN_PROFILE_FRACTION = 0.1


def write_table(shape, path):
    X, y = simulate_classes(**SHAPES[shape], seed=7)
    if shape == "gaps":
        X[:, 1:][np.random.default_rng(0).random(X[:, 1:].shape) < 0.3] = np.nan
    pd.DataFrame(X).add_prefix("v").assign(label=np.char.add("c", y.astype(str))).to_parquet(path)


def run_library(command, options, path, output_directory):
    getattr(discerna, command)(path, label="label", **options)


def run_command_line(command, options, path, output_directory):
    flags = [f"--{name}={value}" for name, value in options.items()]
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as errors:
        status = cli.main([command, str(path), "--label=label", *flags, f"--out={output_directory}"])
    if status:
        raise discerna.DiscernaError(errors.getvalue())


def run_workbench(command, options, path, output_directory):
    """Upload and preview the file, run it in the job queue, then load and render the stored result."""
    with store.ProjectStore(output_directory) as project_store:
        project, queue = project_store.create_project(), jobs.JobQueue()
        source = project.uploads.store_paths([path])
        read_options = {"label": "label"} | {
            name: options.pop(name) for name in options.keys() & {"response"}
        }
        recipe = discerna.Recipe(command=command, data=source, read=read_options, options=options)
        table.Table.read(source, recipe.read)
        number = queue.submit(project, recipe).number
        queue.wait()
        if error := project.runs[number].error:
            raise discerna.DiscernaError(error)
        for section in runs.Run.load(project, number).sections:
            for block_type, block in html.build_blocks(list(section.items)):
                html.render_table(block) if block_type == "table" else json.dumps(block)


INTERFACES = {"library": run_library, "command": run_command_line, "workbench": run_workbench}


def read_memory_mb(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def start_profiler():
    """Sample the main thread. Return a counter of the CPU seconds in each function and its callees."""
    seconds_by_function, previous_time = Counter(), time.process_time()

    def record_sample(signal_number, frame):
        nonlocal previous_time
        elapsed, previous_time = time.process_time() - previous_time, time.process_time()
        codes = [entry.f_code for entry, _ in traceback.walk_stack(frame)][::-1]
        package_codes = [code for code in codes if code.co_filename.startswith(discerna.__path__[0])]
        seconds_by_function.update(
            {f"{Path(code.co_filename).stem}.{code.co_name}": elapsed for code in package_codes}
        )

    signal.signal(signal.SIGVTALRM, record_sample)
    signal.setitimer(signal.ITIMER_VIRTUAL, SAMPLING_SECONDS, SAMPLING_SECONDS)
    return seconds_by_function


def format_profile(seconds_by_function, total_seconds):
    """List the expensive functions, omitting each that takes about as long as the next, its callee."""
    entries = [item for item in seconds_by_function.items() if item[1] > MIN_PROFILE_FRACTION * total_seconds]
    return ", ".join(
        f"{name} {seconds:.1f}"
        for (name, seconds), (_, next_seconds) in pairwise([*entries, ("", 0)])
        if abs(seconds - next_seconds) > MIN_PROFILE_FRACTION * seconds
    )


def report_case(connection, case, interface, path, arguments):
    """Run one case in this forked process, and send its outcome to `connection`."""
    initial_memory, start = read_memory_mb("VmRSS"), time.process_time()
    profile = start_profiler() if arguments.profile else {}

    def send_outcome(prefix):
        seconds = time.process_time() - start
        if profile:
            print(f"{case}, {path.stem}: {format_profile(profile, seconds)}", file=sys.stderr, flush=True)
        connection.send(f"{prefix}{seconds:.1f} s, {read_memory_mb('VmHWM') - initial_memory:,.0f} MB")

    # The handler runs once compiled code returns, so the time can exceed the limit.
    signal.signal(signal.SIGPROF, lambda *_: send_outcome("over "))
    signal.setitimer(signal.ITIMER_PROF, arguments.cpu_limit)
    try:
        INTERFACES[interface](*CASES[case], path, path.with_name(f"{path.stem}-{case}-{interface}"))
    except discerna.DiscernaError as error:
        print(f"{case}, {path.stem}: {error}", file=sys.stderr, flush=True)
        send_outcome("refused in ")
    else:
        send_outcome("")


def measure_case(*case_arguments):
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=report_case, args=(sender, *case_arguments))
    process.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        return "CRASHED"
    finally:
        process.kill()
        process.join()


def preload_modules(interfaces, path):
    """Import what the cases share, and initialize numba by loading one compiled function."""
    for name in PRELOADED_MODULES:
        importlib.import_module(name)
    for command in COMMANDS.values():
        load_reference(command.run)
    discerna.Agglomerative().fit(np.random.default_rng(0).normal(size=(5001, 1)))
    write_table("30x5", path)
    for interface in interfaces:
        INTERFACES[interface](*CASES["lda"], path, path.with_name(interface))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=["library"])
    parser.add_argument("--cpu-limit", type=float, default=60, help="CPU seconds for each case")
    parser.add_argument("--profile", action="store_true", help="print the functions that take most time")
    arguments = parser.parse_args()
    use_one_thread()
    warnings.simplefilter("ignore")
    print(f"| | {' | '.join(arguments.shapes)} |\n" + "|---" * (1 + len(arguments.shapes)) + "|", flush=True)
    with tempfile.TemporaryDirectory() as directory:
        preload_modules(arguments.interfaces, Path(directory, "preload.parquet"))
        paths = [Path(directory, f"{shape}.parquet") for shape in arguments.shapes]
        for shape, path in zip(arguments.shapes, paths):
            write_table(shape, path)
        for case, interface in product(arguments.only, arguments.interfaces):
            cells = [measure_case(case, interface, path, arguments) for path in paths]
            print(f"| {case}, {interface} | {' | '.join(cells)} |", flush=True)
