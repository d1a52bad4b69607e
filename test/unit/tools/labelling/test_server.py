import json
from contextlib import closing
from http.client import HTTPConnection

import pytest

from pitchsense.tools.labelling.server import MAX_REQUEST_BYTES

UNREVIEWED_IMAGE = False, False, [([40, 30, 20, 20], "model-labelled")]


def send_request(server, method, path, body=None, **headers):
    with closing(HTTPConnection(*server.server_address)) as connection:
        headers = {"Origin": server.url.rstrip("/")} | headers
        connection.request(method, path, body, {name: value for name, value in headers.items() if value})
        return connection.getresponse().status


def send_change(server, headers=None, set_id=None, **fields):
    name = server.store.build_overview()["images"][0]["file_name"]
    body = {"file_name": name, "tab": "a", "based_on": 0, "revision": 1, "reviewed": True, "labelled": True}
    text = json.dumps(body | {"category": "ball", "boxes": []} | fields)
    return send_request(server, "POST", f"/sets/{set_id or server.store.set_id}/change", text, **(headers or {}))


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Origin": None},
        {"Host": "other.example", "Origin": "http://other.example"},
    ],
)
def test_change_is_rejected_from_another_origin(server, read_saved_labels, headers):
    assert send_change(server, headers) == 403
    assert read_saved_labels()[0] == UNREVIEWED_IMAGE


def test_server_serves_only_page_and_set_images(server):
    assert server.server_address[0] == "127.0.0.1"
    assert send_request(server, "GET", "/set", Origin=None) == 200
    assert send_request(server, "GET", "/set", Origin=None, Host="localhost.other.example") == 403
    paths = f"/sets/{server.store.set_id}/images/../labels.json", "/store.py"
    assert {send_request(server, "GET", path) for path in paths} == {404}


def test_invalid_changes_are_rejected(server, read_saved_labels):
    route = f"/sets/{server.store.set_id}/change"
    assert send_request(server, "POST", route, **{"Content-Length": str(MAX_REQUEST_BYTES + 1)}) == 413
    assert send_request(server, "POST", route, **{"Content-Length": "-1"}) == 411
    assert send_request(server, "POST", route, "{") == 400
    assert send_change(server, file_name="other.jpg") == 400
    assert send_change(server, category="robot") == 400
    assert send_change(server, set_id="0123") == 412
    assert send_request(server, "POST", "/change", "{}") == 404
    for bbox in ([190, 0, 20, 20], [0, 0, 0, 5], [0, float("nan"), 5, 5]):
        assert send_change(server, boxes=[{"bbox": bbox, "origin": "drawn"}]) == 400
    assert read_saved_labels()[0] == UNREVIEWED_IMAGE


def test_newer_revision_is_kept_after_late_change_or_stale_tab(server, read_saved_labels):
    assert send_change(server, revision=2) == 200
    assert send_change(server, revision=1, reviewed=False) == 200
    assert send_change(server, revision=3, reviewed=False, tab="b") == 409
    assert read_saved_labels()[0] == (True, True, [])
    assert send_change(server, revision=3, reviewed=False, tab="b", based_on=2) == 200
    assert read_saved_labels()[0] == (False, False, [])
