"""The message that the page shows for an exception."""

import logging

from discerna.core.errors import DiscernaError


def describe_error(error: Exception) -> str:
    """Return the message for `error`. An unexpected one is also logged with its traceback."""
    if isinstance(error, DiscernaError):
        return error.message
    if isinstance(error, MemoryError):
        return "This needs more memory than the machine has. Use fewer rows or variables."
    if isinstance(error, OSError) and error.strerror:  # a full disk, or a project that has been deleted
        return f"Cannot use {error.filename or 'the files of the project'}: {error.strerror}."
    logging.getLogger(__name__).error("Internal error in the workbench", exc_info=error)
    return f"Internal error in discerna ({error!r}). The terminal shows the details."
