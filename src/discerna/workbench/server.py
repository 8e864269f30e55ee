"""The local server: one socket on loopback, one token, one store of projects and one job queue."""

import secrets
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import PlainTextResponse
from nicegui import app, ui

from discerna.core.errors import DiscernaError
from discerna.core.messages import Option
from discerna.reporting.html import find_plotly_script
from discerna.workbench.errors import describe_error
from discerna.workbench.guards import LOOPBACK, Guard
from discerna.workbench.jobs import JobQueue
from discerna.workbench.pages.frame import draw_frame
from discerna.workbench.pages.projects import ProjectsPage
from discerna.workbench.store import ProjectStore, locate_store
from discerna.workbench.tab import Tab
from discerna.workbench.widgets import grid

_STATIC_DIRECTORY = Path(__file__).parent / "static"


def run_server(directory: str | None, port: int, on_ready: Callable[[str, Path], None]) -> None:
    """Serve until interrupted. `on_ready` receives the address and the directory of the projects."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise DiscernaError(
            t"Cannot listen on port {port}: {error.strerror}. Omit {Option('port')}."
        ) from error
    port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
    with listener, ProjectStore(locate_store(directory)) as store:
        for name in {"SIGTERM", "SIGHUP"} & set(signal.Signals.__members__):
            signal.signal(signal.Signals[name], signal.default_int_handler)
        site = _build_site(store, token)
        app.on_startup(lambda: on_ready(f"http://{LOOPBACK}:{port}/{token}/", store.directory))
        config = uvicorn.Config(
            Guard(site, port, token), log_level="error", ws="wsproto", timeout_graceful_shutdown=2
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _build_site(store: ProjectStore, token: str) -> FastAPI:
    queue = JobQueue()

    @ui.page("/", response_timeout=60)
    def draw_project(project: str = "", tab: str = "") -> None:
        try:
            opened_project = store.open_project(project) if project else store.open_latest_project()
        except Exception as error:
            ProjectsPage(store, queue, describe_error(error))
        else:
            draw_frame(Tab(opened_project, queue, tab))

    @ui.page("/projects", response_timeout=60)
    def draw_projects() -> None:
        ProjectsPage(store, queue)

    @app.post("/upload")
    async def receive_files(request: Request, project: str = "") -> PlainTextResponse:
        try:
            uploads = store.open_project(project).uploads
        except DiscernaError as error:
            return PlainTextResponse(str(error), HTTPStatus.NOT_FOUND)
        return await uploads.receive_files(request)

    app.add_static_files("/static", _STATIC_DIRECTORY)
    app.add_static_file(local_file=find_plotly_script(), url_path="/plotly.js")
    app.get("/rows/{key}")(grid.serve_rows)
    site = FastAPI(openapi_url=None)
    ui.run_with(
        site,
        mount_path=f"/{token}",
        title="discerna",
        language="en-US",
        favicon=_STATIC_DIRECTORY / "icon.svg",
        tailwind=False,
        gzip_middleware_factory=None,
        # A long computation may delay the server's response to the page's pings.
        reconnect_timeout=60,
        show_welcome_message=False,
    )
    return site
