"""The labelling page's HTTP server. It listens on the loopback interface and rejects cross-origin requests."""

import json
import re
import shlex
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pitchsense.common.errors import InputError
from pitchsense.tools.labelling.document import Change
from pitchsense.tools.labelling.store import LabelStore, StaleChangeError

MAX_REQUEST_BYTES = 1 << 16

_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # Any port: ssh may forward another one to ours.
_SET_ROUTE = re.compile(r"/sets/(?P<set_id>\w+)/(?P<resource>.*)")
_STATIC_DIRECTORY = Path(__file__).with_name("static")
_STATIC_FILES = {
    "/": ("page.html", "text/html; charset=utf-8"),
    "/page.css": ("page.css", "text/css"),
    **{f"/{path.name}": (path.name, "text/javascript") for path in _STATIC_DIRECTORY.glob("*.js")},
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class LabelServer(ThreadingHTTPServer):
    request_queue_size = 64  # A held key sends changes in bursts.

    def __init__(self, store: LabelStore, port: int) -> None:
        super().__init__(("127.0.0.1", port), _RequestHandler)
        self.store = store
        self.url = f"http://127.0.0.1:{self.server_port}/"

    def describe_set(self) -> dict[str, Any]:
        path = self.store.path
        command = shlex.join(("pitchsense", "label", str(path), "--port", str(self.server_port), "--no-browser"))
        identity = {"id": self.store.set_id, "name": path.name, "path": str(path), "restart_command": command}
        return identity | self.store.build_overview()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # A tab was closed, or moved on to another image.
            super().handle_error(request, client_address)


class _RequestHandler(BaseHTTPRequestHandler):
    server: LabelServer
    timeout = 10

    def parse_request(self) -> bool:
        if not super().parse_request():
            return False
        # The Host check stops DNS rebinding, and the Origin check stops cross-site requests.
        host = self.headers.get("Host", "")
        expected_origin = f"http://{host}"
        origin = self.headers.get("Origin", expected_origin if self.command == "GET" else None)
        if _LOOPBACK_HOST.fullmatch(host) and origin == expected_origin:
            return True
        self._send_text(HTTPStatus.FORBIDDEN, "only the labelling page may use this server")
        return False

    def do_GET(self) -> None:
        route, _, _ = self.path.partition("?")
        if route in _STATIC_FILES:
            name, content_type = _STATIC_FILES[route]
            self._send_body(HTTPStatus.OK, (_STATIC_DIRECTORY / name).read_bytes(), content_type)
        elif route == "/set":
            self._send_body(HTTPStatus.OK, json.dumps(self.server.describe_set()).encode(), "application/json")
        elif (file_name := self._match_set_route("images/")) is not None:
            self._send_image(unquote(file_name))

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not re.fullmatch(r"[0-9]{1,18}", length):
            self._send_text(
                HTTPStatus.LENGTH_REQUIRED, f"Content-Length must be a non-negative integer, got {length!r}"
            )
        elif int(length) > MAX_REQUEST_BYTES:
            self._send_text(
                HTTPStatus.CONTENT_TOO_LARGE, f"Content-Length must be at most {MAX_REQUEST_BYTES}, got {length}"
            )
        else:
            body = self.rfile.read(int(length))  # Closing with unread data would reset the connection.
            if self._match_set_route("change") is not None:
                self._apply_change(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Suppress the request log, which would obscure the URL and the progress in the terminal."""

    def _match_set_route(self, prefix: str) -> str | None:
        """Return what follows /sets/ID/`prefix` in the path. For another path or set, respond and return None."""
        match, store = _SET_ROUTE.fullmatch(self.path), self.server.store
        if not match or not match["resource"].startswith(prefix):
            self._send_text(HTTPStatus.NOT_FOUND, "not found")
        elif match["set_id"] != store.set_id:
            self._send_text(HTTPStatus.PRECONDITION_FAILED, f"the server on this port now has the set {store.path}")
        else:
            return match["resource"].removeprefix(prefix)
        return None

    def _send_image(self, file_name: str) -> None:
        if (path := self.server.store.get_image_path(file_name)) and path.is_file():
            self._send_body(HTTPStatus.OK, path.read_bytes(), "image/jpeg")
        else:
            self._send_text(
                HTTPStatus.NOT_FOUND, f"images/{file_name} is missing; run `label` on its source to restore it"
            )

    def _apply_change(self, body: bytes) -> None:
        try:
            self.server.store.apply_change(Change.model_validate_json(body))
        except StaleChangeError:
            self._send_text(HTTPStatus.CONFLICT, "another tab has changed this image")
        except ValueError as error:
            self._send_text(HTTPStatus.BAD_REQUEST, str(error))
        except InputError as error:
            self._send_text(HTTPStatus.INTERNAL_SERVER_ERROR, str(error))
        else:
            self._send_text(HTTPStatus.OK, "saved")

    def _send_text(self, status: HTTPStatus, text: str) -> None:
        self._send_body(status, text.encode(errors="replace"), "text/plain; charset=utf-8")

    def _send_body(self, status: HTTPStatus, body: bytes, content_type: str) -> None:
        self.send_response(status)
        for name, value in (_HEADERS | {"Content-Type": content_type, "Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
