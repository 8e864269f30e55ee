"""How long the workbench takes to open a project of 100 runs, and to show a dropped file. Needs Chromium.

Each line gives the wall time, and the processor time of the server and of the browser.

python benchmarks/workbench_times.py [SPECTRA.csv]
"""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from playwright.sync_api import sync_playwright

import discerna
from discerna.workbench.drafts import DataDraft
from discerna.workbench.project import Project
from discerna.workbench.tab import Tab

# The first project also pays for the server's imports, so the cost of a run shows in the other two.
RUN_COUNTS = (100, 1, 100)
OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu-compositing",
]


def write_table(path, X):
    pd.DataFrame(X.round(6)).add_prefix("v").assign(label=np.arange(len(X)) % 11).to_csv(path, index=False)
    return path


def create_project(directory, run_count):
    """Create a project of `run_count` finished runs, whose last tab shows the last one."""
    project = Project.create(directory, "Many runs")
    result = discerna.compare("example:wine", methods="lda,plsda", preprocess="autoscale")
    for seed in range(run_count):
        result.recipe = replace(result.recipe, seed=seed)
        project.store_result(project.add_run(result.recipe).number, result)
    tab = Tab(project, queue=None)
    tab.update("open", data=DataDraft("example:wine"))
    tab.show_run(run_count)


def get_cpu_seconds():
    """Return the processor times of the server and of the browser so far."""
    seconds = np.zeros(2)
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            seconds[int("discerna" not in process.cmdline())] += sum(process.cpu_times()[:2])
    return seconds


@contextmanager
def time_until_visible(page, name, *selectors):
    start_cpu_seconds, start = get_cpu_seconds(), time.perf_counter()
    yield
    condition = "all => all.every(s => document.querySelector(s)?.textContent)"
    page.wait_for_function(condition, arg=selectors, polling=50)
    seconds = time.perf_counter() - start
    server_seconds, browser_seconds = get_cpu_seconds() - start_cpu_seconds
    print(f"{name:45} {seconds:5.2f} s   server {server_seconds:5.2f} s   browser {browser_seconds:5.2f} s")


def measure_opening(page, address):
    with time_until_visible(page, "first page, with an empty cache", "h1"):
        page.goto(f"{address}projects", wait_until="commit")
    with time_until_visible(page, "the list of projects again", "h1"):
        page.reload(wait_until="commit")
    for index, run_count in enumerate(RUN_COUNTS):
        page.goto(f"{address}projects")
        with time_until_visible(page, f"open a project of {run_count} runs", ".runs button", ".answer"):
            page.goto(f"{address}?project={index}", wait_until="commit")
    page.get_by_role("button", name="Data", exact=True).click()
    page.evaluate("loadPlotly().then(() => {})")
    page.locator(".ag-cell.feature").first.wait_for()


def measure_actions(page, spectra, long_table):
    def drop_file(path):
        page.locator("[aria-label=Data] input[multiple]").set_input_files(path)

    with time_until_visible(page, f"{spectra.name}: table and spectra", ".ag-cell.feature", ".gtitle"):
        drop_file(spectra)
    with time_until_visible(page, "SNV preview", ".plot + .plot .gtitle"):
        page.get_by_role("button", name="SNV").click()
    with time_until_visible(page, "50,000 x 20: table", '.grid[style*="50000"] .ag-cell.feature'):
        drop_file(long_table)
    page.locator(".ag-cell.feature").first.hover()
    with time_until_visible(page, "scroll to its last row", '[row-index="49999"] .ag-cell.feature'):
        page.mouse.wheel(0, 2e6)
    with time_until_visible(page, "leave out a row", ".change"):
        page.locator('[row-index="49998"] input').click()


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as directory_name, sync_playwright() as driver:
        directory = Path(directory_name)
        curves = rng.normal(size=(220, 601)).cumsum(axis=1)
        spectra = Path(sys.argv[1]) if sys.argv[1:] else write_table(directory / "220x601.csv", curves)
        long_table = write_table(directory / "long.csv", rng.normal(size=(50_000, 20)))
        for index, run_count in enumerate(RUN_COUNTS):
            create_project(directory / str(index), run_count)
        command = [sys.executable, "-m", "discerna", "serve", directory, "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE_FLAGS)
                page = browser.new_page(viewport={"width": 1366, "height": 768})
                page.set_default_timeout(120_000)
                measure_opening(page, re.search(r"http://\S+", server.stdout.readline())[0])
                measure_actions(page, spectra, long_table)
            finally:
                server.terminate()
