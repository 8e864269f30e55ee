"""Starting the workbench."""

from importlib.util import find_spec
from pathlib import Path
from threading import Thread
lazy import webbrowser

from discerna.cli.options import ServeOptions
from discerna.core.errors import DiscernaError
lazy from discerna.workbench.server import run_server


def serve_workbench(directory: str | None, options: ServeOptions) -> None:
    """Serve the workbench until the user interrupts it."""
    if find_spec("nicegui") is None:
        raise DiscernaError(
            'The workbench needs the extra "web". In the directory of discerna, run: pip install ".[web]"'
        )

    def report_address(address: str, store_directory: Path) -> None:
        print(f"The workbench is at {address}")
        print(f"Your projects are saved in {store_directory}")
        print("Keep the address to yourself. Ctrl+C stops the workbench.", flush=True)
        if options.browser:
            Thread(target=webbrowser.open, args=[address], daemon=True).start()

    run_server(directory, options.port, report_address)
