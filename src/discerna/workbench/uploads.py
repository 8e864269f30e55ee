"""Copies of the files that the page uploads. The page refers to them by a key, never by a path."""

import asyncio
import hashlib
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from typing import IO

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse

from discerna.core import limits
from discerna.core.errors import DiscernaError
from discerna.io.directory_listing import list_files
from discerna.io.error_handling import prefix_errors, translate_parser_errors
from discerna.models.loading import is_model
from discerna.workbench.documents import flush_file

MAX_FILE_COUNT = 20_000
COMMON_DIRECTORY_NAME = "spectra"
"""The directory that holds several files or directories that were uploaded together."""

_KEY_LENGTH = 16
_KEY_PATTERN = f"[0-9a-f]{{{_KEY_LENGTH}}}"
_STAGING_PREFIX = "partial-"
_COPY_BYTES = 2**20
# What macOS and Windows add to directories and archives.
_SYSTEM_FILE_PATTERN = re.compile(r"__MACOSX|\.DS_Store|\._.*|Thumbs\.db|desktop\.ini")


class Uploads:
    """A private directory with one subdirectory for each upload, in which files keep their names.

    The key of an upload is a hash of its names and contents, so the same files always get the same path.
    A zip archive is stored as the file or directory that it holds.
    """

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        for path in directory.glob(f"{_STAGING_PREFIX}*"):  # left by a server that was killed
            shutil.rmtree(path, ignore_errors=True)

    async def receive_files(self, request: Request) -> PlainTextResponse:
        """Write the files of a form to disk as they arrive, and respond with their key."""
        _, parameters = parse_options_header(request.headers.get("content-type"))
        try:
            with self._open_writer(int(request.headers.get("content-length", 0))) as writer:
                parser = _FormParser(parameters.get(b"boundary", b""), writer)
                async for chunk in request.stream():
                    await asyncio.to_thread(parser.write, chunk)
                if not parser.is_finished:
                    raise ClientDisconnect
                return PlainTextResponse(await asyncio.to_thread(self._commit, writer))
        except DiscernaError as error:
            return PlainTextResponse(str(error), HTTPStatus.BAD_REQUEST)
        except ClientDisconnect, FormParserError:
            return PlainTextResponse("The upload is incomplete. Try again.", HTTPStatus.BAD_REQUEST)

    def store_files(self, files: Iterable[tuple[str, IO[bytes]]]) -> str:
        """Copy (name, contents) pairs and return their key. A name may have subdirectories, for classes."""
        with self._open_writer(0) as writer:
            for name, contents in files:
                writer.copy_file(name, contents)
            return self._commit(writer)

    def store_paths(self, paths: list[Path]) -> str:
        """Copy files and directories as if they had been uploaded together, and return the copy's path."""

        def open_files() -> Iterator[tuple[str, IO[bytes]]]:
            for path in paths:
                for file in [path / name for name in list_files(path).files] if path.is_dir() else [path]:
                    with file.open("rb") as stream:
                        yield file.relative_to(path.parent).as_posix(), stream

        return self.get_path(self.store_files(open_files()))

    def get_path(self, key: str) -> str:
        """Return the file or directory of an upload."""
        if not (re.fullmatch(_KEY_PATTERN, key) and (self._directory / key).is_dir()):
            raise DiscernaError("The upload key is unknown. Upload the file again.")
        return str(_list_entries(self._directory / key)[0])

    def strip_directories(self, text: str) -> str:
        """Return `text` without the server's directories in the paths of uploads."""
        return re.sub(re.escape(f"{self._directory}{os.sep}") + _KEY_PATTERN + re.escape(os.sep), "", text)

    @contextmanager
    def _open_writer(self, byte_count: int) -> Iterator[_FileWriter]:
        """Yield a writer to a staging directory, which is removed afterwards."""
        try:
            self._directory.mkdir(parents=True, exist_ok=True)
            _check_free_space(self._directory, byte_count)
            with tempfile.TemporaryDirectory(prefix=_STAGING_PREFIX, dir=self._directory) as staging:
                writer = _FileWriter(Path(staging, "upload", COMMON_DIRECTORY_NAME))
                try:
                    yield writer
                finally:
                    writer.close_file()
        except OSError as error:
            name = Path(error.filename or "the upload").name
            raise DiscernaError(f"Cannot store a copy of {name}: {error.strerror}.") from error

    def _commit(self, writer: _FileWriter) -> str:
        """Unpack the archives among the written files, move all to their final path, and return the key."""
        writer.close_file()
        for path in list(writer.hashes):
            if path.parent == writer.root and path.suffix.lower() == ".zip" and not is_model(path):
                with prefix_errors(path.name), translate_parser_errors():
                    writer.unpack_archive(path)
        if not writer.hashes:
            raise DiscernaError("The upload contains no files.")
        directory = writer.root if len(_list_entries(writer.root)) == 1 else writer.root.parent
        listing = sorted(
            (path.relative_to(directory).as_posix(), file_hash.hexdigest())
            for path, file_hash in writer.hashes.items()
        )
        key = hashlib.sha256(ascii(listing).encode()).hexdigest()[:_KEY_LENGTH]
        if not (self._directory / key).exists():
            for path in writer.hashes:  # a copy that a power failure truncates would never be replaced
                flush_file(path)
            directory.rename(self._directory / key)
        return key


class _FileWriter:
    """Writes and hashes files below `root`. Only one file is open at a time."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.hashes: dict[Path, hashlib._Hash] = {}
        self._stream: IO[bytes] | None = None

    def start_file(self, name: str) -> None:
        """Direct `write` to a new file, or to nowhere if `name` is that of a system file."""
        self.close_file()
        relative_path = _sanitize_path(name)
        if _is_system_file(relative_path):
            return
        _check_file_count(len(self.hashes) + 1)
        path = self.root / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        self._stream = path.open("xb")
        self._hash = self.hashes[path] = hashlib.sha256()

    def write(self, content: bytes) -> None:
        """Append to the current file."""
        if self._stream is not None:
            self._stream.write(content)
            self._hash.update(content)

    def close_file(self) -> None:
        """Close the current file, if there is one."""
        stream, self._stream = self._stream, None
        if stream is not None:
            stream.close()

    def copy_file(self, name: str, contents: IO[bytes]) -> None:
        """Write a whole file."""
        self.start_file(name)
        while content := contents.read(_COPY_BYTES):
            self.write(content)
        self.close_file()

    def unpack_archive(self, path: Path) -> None:
        """Replace a zip file with its only top-level entry, or else with a directory of the same stem."""
        del self.hashes[path]
        archive_path = path.rename(self.root.parent.with_name("archive.zip"))
        with zipfile.ZipFile(archive_path) as archive:
            members = [
                member
                for member in archive.infolist()
                if not (member.is_dir() or _is_system_file(_sanitize_path(member.filename)))
            ]
            _check_file_count(len(members))
            limits.check_archive_size(archive, "It")
            _check_free_space(self.root, sum(member.file_size for member in members))
            root_names = {_sanitize_path(member.filename).parts[0] for member in members}
            prefix = f"{path.stem}/" if len(root_names) > 1 else ""
            for member in members:
                with archive.open(member) as contents:
                    self.copy_file(prefix + member.filename, contents)
        archive_path.unlink()


class _FormParser(MultipartParser):
    """Passes the files of a multipart form to a writer. `is_finished` tells whether the form was complete."""

    def __init__(self, boundary: bytes, writer: _FileWriter) -> None:
        self.is_finished = False
        self._writer = writer
        self._header = bytearray()
        self._file_name = ""
        super().__init__(
            boundary,
            {
                "on_header_value": lambda data, start, end: self._header.extend(data[start:end]),
                "on_header_end": self._parse_header,
                "on_headers_finished": lambda: writer.start_file(self._file_name),
                "on_part_data": lambda data, start, end: writer.write(data[start:end]),
                "on_end": lambda: setattr(self, "is_finished", True),
            },
        )

    def _parse_header(self) -> None:
        value, parameters = parse_options_header(bytes(self._header))
        if value == b"form-data":
            self._file_name = parameters.get(b"filename", b"").decode(errors="replace")
        self._header.clear()


def _list_entries(directory: Path) -> list[Path]:
    """Return the entries of `directory`, without those that a file manager has added."""
    return [path for path in directory.iterdir() if not _SYSTEM_FILE_PATTERN.fullmatch(path.name)]


def _is_system_file(path: PurePosixPath) -> bool:
    return any(map(_SYSTEM_FILE_PATTERN.fullmatch, path.parts))


def _check_file_count(file_count: int) -> None:
    if file_count > MAX_FILE_COUNT:
        raise DiscernaError(f"An upload may hold {MAX_FILE_COUNT:,} files at most. Use the command line.")


def _check_free_space(directory: Path, byte_count: int) -> None:
    if byte_count > shutil.disk_usage(directory).free:
        raise DiscernaError(f"The disk of the project has no space for a copy of {byte_count >> 20:,} MB.")


def _sanitize_path(name: str) -> PurePosixPath:
    """Return a relative path that cannot leave its directory, on any system."""
    parts = [part.replace(":", "_") for part in re.split(r"[\\/\0]", name) if part.strip(". ")]
    return PurePosixPath(*parts or ["unnamed"])
