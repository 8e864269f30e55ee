"""Settings of the interpreter that shorten a command. They are global, so the library never applies them."""

import atexit
import gc
import os
import sys

# An idle OpenBLAS thread polls for 2 to this power of cycles. With the default, which outlasts the pauses
# between matrix products, it occupies its core throughout.
_OPENBLAS_THREAD_TIMEOUT = "16"

_LIBRARIES_WITH_LAZY_SUBPACKAGES = ("scipy", "sklearn")
# Other packages import these, but use almost none of them. For example, SciPy reads every attribute of
# NumPy, and `sklearn.tree` links to one extension module of `sklearn.neighbors`.
_INCIDENTAL_PACKAGES = ("numpy.f2py", "numpy.testing", "sklearn.callback", "sklearn.neighbors")


def configure_interpreter() -> None:
    """Make imports lazy and idle BLAS threads sleep. Call it before importing NumPy."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", _OPENBLAS_THREAD_TIMEOUT)
    atexit.register(gc.freeze)  # skips the garbage collections at exit
    sys.set_lazy_imports_filter(is_lazy_import)
    sys.set_lazy_imports("all")


def is_lazy_import(importer: str | None, imported: str, names: tuple[str, ...] | None) -> bool:
    """Return whether the module `importer` may postpone its import of `imported` until the first use.

    A subpackage of SciPy or scikit-learn still initializes as a whole and in its own order, but without
    the other subpackages: `sklearn.tree` alone would import `scipy.stats`, which takes a second.
    """
    importer = importer or ""  # code that is run by `exec` may have no module name
    library = importer.partition(".")[0]
    # False would also override the `lazy` keyword, on which the standard library relies.
    if library in sys.stdlib_module_names or importer.startswith(_INCIDENTAL_PACKAGES):
        return True
    if library in _LIBRARIES_WITH_LAZY_SUBPACKAGES:
        return importer.split(".")[:2] != imported.split(".")[:2]
    is_kernel_module = importer.endswith("_compiled")  # numba reads globals without resolving them
    is_workbench = importer.startswith("discerna.workbench")  # NiceGUI registers a widget at its import
    return library == "discerna" and not (is_kernel_module or is_workbench)
