import asyncio
import io
import os
import zipfile
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import pytest
from starlette.requests import Request

from discerna.core.errors import DiscernaError
from discerna.workbench.uploads import Uploads


def store_files(uploads, *names):
    return Path(uploads.get_path(uploads.store_files([(name, io.BytesIO(b"1")) for name in names])))


@pytest.mark.parametrize(
    "name", ["../../x.csv", "/x.csv", "..\\..\\x.csv", "C:\\x.csv", "a/../../x.csv", "..", ""]
)
def test_file_is_stored_inside_the_upload_directory(tmp_path, name):
    directory = tmp_path / "a" / "b"
    path = store_files(Uploads(directory), name)
    files = [candidate for candidate in tmp_path.rglob("*") if candidate.is_file()]
    assert len(files) == 1
    assert files[0].resolve().is_relative_to(path)
    assert path.is_relative_to(directory)


def test_single_file_or_directory_keeps_its_name(tmp_path):
    uploads = Uploads(tmp_path)
    assert store_files(uploads, "вино 2.csv").name == "вино 2.csv"
    assert store_files(uploads, "/oils/a/1.dx", "/oils/b/1.dx").name == "oils"


def test_several_directories_share_a_parent(tmp_path):
    common_directory = store_files(Uploads(tmp_path), "a/1.dx", "b/1.dx")
    assert common_directory.name == "spectra"
    assert (common_directory / "b" / "1.dx").is_file()


def test_server_directories_are_stripped_from_messages(tmp_path):
    uploads = Uploads(tmp_path)
    path = store_files(uploads, "a/1.dx", "b/1.dx")
    assert uploads.strip_directories(f"Cannot read {path}.") == "Cannot read spectra."


def test_path_is_rejected_as_a_key(tmp_path):
    uploads = Uploads(tmp_path)
    path = store_files(uploads, "x.csv")
    with pytest.raises(DiscernaError, match="key is unknown"):
        uploads.get_path(str(path))


def test_duplicate_name_is_rejected_without_a_partial_copy(tmp_path):
    with pytest.raises(DiscernaError, match=r"1\.dx"):
        store_files(Uploads(tmp_path), "1.dx", "1.dx")
    assert not list(tmp_path.iterdir())


def make_zip(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return io.BytesIO(content.getvalue())


def store_zip(uploads, members):
    return Path(uploads.get_path(uploads.store_files([("oils.zip", make_zip(members))])))


def post_form(uploads, chunks):
    async def receive():
        chunk = next(chunks, None)
        return {"type": "http.request", "body": chunk or b"", "more_body": chunk is not None}

    scope = {"type": "http", "headers": [(b"content-type", b"multipart/form-data; boundary=XX")]}
    # Playwright may hold the event loop of the main thread.
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(asyncio.run, uploads.receive_files(Request(scope, receive))).result()


def generate_form(file_count, content):
    for index in range(file_count):
        yield f'--XX\r\nContent-Disposition: form-data; name=files; filename="é/{index}.txt"\r\n\r\n'.encode()
        yield content + b"\r\n"
    yield b"--XX--\r\n"


def test_more_large_files_than_the_open_file_limit_are_received(tmp_path):
    resource = pytest.importorskip("resource", reason="the system has no limit on open files")
    uploads, content = Uploads(tmp_path), bytes(1_100_000)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with Path(os.devnull).open("rb") as stream:
        free_descriptor = stream.fileno()
    used_descriptors = [int(name) for name in os.listdir("/dev/fd")]  # noqa: PTH208
    spare_count = 20 + max(used_descriptors) - free_descriptor
    resource.setrlimit(resource.RLIMIT_NOFILE, (free_descriptor + spare_count, limits[1]))
    try:
        response = post_form(uploads, generate_form(spare_count + 5, content))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    directory = Path(uploads.get_path(response.body.decode()))
    assert directory.name == "é"
    assert [path.read_bytes() == content for path in directory.iterdir()] == [True] * (spare_count + 5)


def test_interrupted_upload_is_refused_and_removed(tmp_path):
    response = post_form(Uploads(tmp_path), islice(generate_form(2, b"1"), 4))
    assert response.status_code == 400 and not list(tmp_path.iterdir())


def test_same_files_get_the_same_path_after_a_restart(tmp_path):
    path = store_files(Uploads(tmp_path), "a/1.dx", "a/2.dx")
    assert store_files(Uploads(tmp_path), "a/2.dx", "a/1.dx", "a/.DS_Store") == path
    assert store_zip(Uploads(tmp_path), {"a/1.dx": "1", "a/2.dx": "1", "__MACOSX/a/._1.dx": ""}) == path
    assert store_files(Uploads(tmp_path), "a/1.dx", "a/3.dx") != path


def test_zip_members_stay_inside_a_directory_of_its_name(tmp_path):
    path = store_zip(Uploads(tmp_path / "files"), {"../../a.dx": "1", "/b.dx": "2", "C:\\pure\\c.dx": "3"})
    files = sorted(file.relative_to(path).as_posix() for file in tmp_path.rglob("*.dx"))
    assert path.name == "oils" and files == ["C_/pure/c.dx", "a.dx", "b.dx"]


def test_oversized_or_damaged_zip_is_refused_and_removed(tmp_path, monkeypatch):
    uploads = Uploads(tmp_path)
    monkeypatch.setattr("discerna.core.limits.MAX_UNPACKED_BYTES", 1000)
    monkeypatch.setattr("discerna.workbench.uploads.MAX_FILE_COUNT", 2)
    with pytest.raises(DiscernaError, match=r"oils\.zip: It unpacks to"):
        store_zip(uploads, {"a.csv": "0" * 1001})
    with pytest.raises(DiscernaError, match="2 files at most"):
        store_zip(uploads, dict.fromkeys("abc", ""))
    with pytest.raises(DiscernaError, match=r"x\.zip: It is damaged"):
        store_files(uploads, "x.zip")
    assert not list(tmp_path.iterdir())
