"""Parsing in a child process, for libraries that crash the interpreter on a damaged file."""

import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

from discerna.core.errors import DiscernaError


def parse_in_subprocess(path: Path, module_name: str, expression: str) -> Any:
    """Evaluate `expression` in a new interpreter, with `module_name` imported and `path` open as `file`."""
    script = (
        f"import pickle, sys, {module_name}; file = open(sys.argv[1], 'rb'); "
        f"pickle.dump({expression}, sys.stdout.buffer)"
    )
    process = subprocess.run(
        [sys.executable, "-P", "-c", script, str(path)], capture_output=True, check=False
    )
    if process.returncode:
        raise DiscernaError("It is damaged, truncated, locked or of another format. Save or export it again.")
    return pickle.loads(process.stdout)  # pickled by the script above, not read from the file
