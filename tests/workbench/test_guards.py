"""The guards of a real server, on its page, its static files, its upload and its websocket."""

import http.client
import socket
import sys
from urllib.parse import urlsplit

import nicegui
import pytest

from discerna.cli import main
from discerna.workbench.guards import MAX_UPLOAD_BYTES

PATHS = [
    "",
    "plotly.js",
    "static/workbench.css",
    f"_nicegui/{nicegui.__version__}/static/nicegui.js",
    "_nicegui_ws/socket.io/?EIO=4&transport=polling",
]
SOCKET = "_nicegui_ws/socket.io/?EIO=4&transport=websocket"
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


def send_request(address, path, headers=None, token=None, method="GET"):
    url = urlsplit(address)
    connection = http.client.HTTPConnection(url.netloc, timeout=60)
    connection.request(method, (url.path if token is None else token) + path, headers=headers or {})
    response = connection.getresponse()
    connection.close()
    return response


@pytest.mark.parametrize("path", [*PATHS, SOCKET])
def test_every_route_needs_the_token_the_host_and_the_origin(address, path):
    url = urlsplit(address)
    headers, success_status = (UPGRADE, 101) if path == SOCKET else ({}, 200)
    assert send_request(address, path, headers).status == success_status
    assert send_request(address, path, headers | {"Origin": f"http://{url.netloc}"}).status == success_status
    assert send_request(address, path, headers | {"Host": f"localhost:{url.port}"}).status == success_status
    for token in ("/", "/wrong/", url.path[:-2] + "/", "/%C3%A9/"):
        assert send_request(address, path, headers, token).status == 403
    assert send_request(address, path, headers | {"Host": f"other.invalid:{url.port}"}).status == 403
    for origin in ("http://other.invalid", "null", f"http://{url.hostname}:{url.port + 1}"):
        assert send_request(address, path, headers | {"Origin": origin}).status == 403


def test_server_listens_on_loopback_with_a_long_token(address):
    url = urlsplit(address)
    assert url.hostname == "127.0.0.1" and len(url.path) > 30


def test_the_page_may_reach_no_other_host_and_sets_no_cookie(address):
    headers = send_request(address, "").headers
    assert f"connect-src 'self' ws://{urlsplit(address).netloc};" in headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert "Set-Cookie" not in headers


def test_a_large_upload_is_refused_before_it_is_read(address):
    assert (
        send_request(address, "upload", {"Content-Length": str(MAX_UPLOAD_BYTES + 1)}, method="POST").status
        == 413
    )
    assert send_request(address, "upload", {"Transfer-Encoding": "chunked"}, method="POST").status == 411
    assert send_request(address, "upload", token="/", method="POST").status == 403


def test_a_port_in_use_is_named(capsys):
    with socket.create_server(("127.0.0.1", 0)) as occupied:
        port = occupied.getsockname()[1]
        assert main(["serve", "--port", str(port), "--no-browser"]) == 2
    assert f"Cannot listen on port {port}" in capsys.readouterr().err


def test_missing_extra_gives_installation_instructions(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "nicegui", None)
    assert main(["serve"]) == 2
    assert 'pip install ".[web]"' in capsys.readouterr().err
