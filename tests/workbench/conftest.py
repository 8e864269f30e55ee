"""A project and a tab without a server, and one server and one browser for all tests that need a page."""

import re
import secrets
import shutil
import subprocess
import sys

import pytest

pytest.importorskip("nicegui", reason="the extra 'web' is not installed")

from discerna.workbench.jobs import JobQueue
from discerna.workbench.project import Project
from discerna.workbench.tab import Tab

OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
CPU_SAVING_FLAGS = [
    # Without WebGL, which would be emulated, 3-D figures are drawn as projections.
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--disable-3d-apis",
    # The pages share one renderer process, with its compiled scripts.
    "--process-per-site",
    # No page lives long enough to gain from the top-tier compiler, or from a small heap.
    "--js-flags=--no-turbofan --no-flush-bytecode --min-semi-space-size=32",
]
# Each frame of an animation is rendered in software, and delays a click.
DISABLE_ANIMATIONS_SCRIPT = """{
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(`*, ::before, ::after {
        animation: none !important; transition: none !important; caret-color: transparent !important;
    }`);
    document.adoptedStyleSheets = [sheet];
}"""
# This event follows static/page.js, and precedes the modules that call its function.
DISABLE_FIGURES_SCRIPT = """document.addEventListener("readystatechange", () => {
    window.loadPlotly = () => new Promise(() => {});
})"""
TIMEOUT_MS = 90_000


class Server:
    """A `discerna serve` process. `address` is what it has printed, and `directory` holds its projects."""

    def __init__(self, directory, working_directory):
        self.directory, self.working_directory = directory, working_directory
        self.start()

    def start(self):
        command = [sys.executable, "-m", "discerna", "serve", self.directory, "--no-browser"]
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, cwd=self.working_directory
        )
        self.address = re.search(r"http://\S+", self.process.stdout.readline())[0]

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def restart(self):
        """Kill the process, and start another. It has another address."""
        self.kill()
        self.start()


@pytest.fixture(scope="session")
def queue():
    return JobQueue()


@pytest.fixture
def project(tmp_path_factory):
    return Project.create(tmp_path_factory.mktemp("projects") / "project", "Test")


@pytest.fixture
def tab(project, queue):
    """A tab of `project`. `tab.queue.wait()` blocks until its runs have ended."""
    return Tab(project, queue)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("served"), tmp_path_factory.mktemp("working"))
    yield server
    server.kill()
    assert not list(server.working_directory.iterdir()), "the server wrote to its working directory"


@pytest.fixture
def address(server):
    return server.address


@pytest.fixture(scope="session")
def context(playwright_driver, chromium_path, server, tmp_path_factory):
    """A browser context with a profile on disk, since an incognito one caches no compiled scripts."""
    pytest.importorskip("playwright.sync_api").expect.set_options(timeout=TIMEOUT_MS)
    context = playwright_driver.chromium.launch_persistent_context(
        tmp_path_factory.mktemp("profile"),
        executable_path=chromium_path,
        args=[*OFFLINE_FLAGS, *CPU_SAVING_FLAGS],
        viewport={"width": 1366, "height": 768},
    )
    context.set_default_timeout(TIMEOUT_MS)
    context.add_init_script(DISABLE_ANIMATIONS_SCRIPT)
    context.pages[0].goto(f"{server.address}static/page.js")  # keeps the renderer process alive
    yield context
    context.close()


@pytest.fixture
def open_page(context, server):
    """A function that opens a page, at an address or on a copy of a project that was prepared without one.

    The page draws figures only `with_figures`. The test fails if it logs an error or contacts another host.
    """
    pages, errors = [], []

    def record_request(request):
        if not request.url.startswith((server.address, "data:", "blob:")):
            errors.append(request.url)

    def record_console_error(message):
        if message.type == "error":
            errors.append(f"{message.text} at {message.location['url']}")

    def open_page(target, *, with_figures=False):
        if isinstance(target, Project):
            key = secrets.token_hex(4)
            shutil.copytree(target.directory, server.directory / key)
            target = f"{server.address}?project={key}"
        pages.append(page := context.new_page())
        if not with_figures:
            page.add_init_script(DISABLE_FIGURES_SCRIPT)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", record_console_error)
        page.on("request", record_request)
        page.goto(target)
        page.wait_for_function("window.did_handshake")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not errors


@pytest.fixture
def page(open_page, project):
    """The Data step of an empty project."""
    return open_page(project, with_figures=True)
