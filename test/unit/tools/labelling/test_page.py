import json
import math
import shutil
import time

import pytest
from playwright.sync_api import expect

from pitchsense.io.datasets.loader import read_labelled_images

expect.set_options(timeout=20_000)  # A hung request takes 3 s to time out, and the machine may be loaded.

PROPOSAL = [40, 30, 20, 20], "model-labelled"


@pytest.fixture
def page(browser, server):
    with browser.new_context() as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(server.url)
        wait_until_saved(page)
        yield page
    assert not errors


def wait_until_saved(page):
    page.wait_for_selector("#image[aria-busy=false]")
    expect(page.locator("#saving")).to_have_text("Saved")


def press_keys(page, keys):
    for key in keys.split():
        page.keyboard.press(key)
    wait_until_saved(page)


def convert_to_page(page, x, y):
    """Return the page position of an image point, without zoom."""
    area = page.locator("#image").bounding_box()
    scale = area["width"] / 200
    return area["x"] + scale * x, area["y"] + area["height"] / 2 + scale * (y - 50)


def drag_mouse(page, start, end, button="left"):
    page.mouse.move(*convert_to_page(page, *start))
    page.mouse.down(button=button)
    page.mouse.move(*convert_to_page(page, *end))
    page.mouse.up(button=button)
    wait_until_saved(page)


def test_keyboard_labels_every_image(page, read_saved_labels, tmp_path):
    expect(page.locator("#name")).to_have_text("match: <i>0.png")
    press_keys(page, "Shift+ArrowRight ArrowUp = d d")
    assert read_saved_labels()[0] == (False, False, [([48, 28, 24, 22], "corrected")])
    press_keys(page, "Enter")
    press_keys(page, "n")
    press_keys(page, "b ArrowDown c Delete Enter")
    expect(page.locator("#progress")).to_have_text("All 3 reviewed")
    boxes = [image.boxes.tolist() for image in read_labelled_images(tmp_path, "ball")]
    assert boxes == [[[48, 28, 24, 22]], [], [[48, 29, 24, 22]]]


def test_undo_returns_to_the_image_and_restores_its_proposal(page, read_saved_labels):
    press_keys(page, "x")
    press_keys(page, "n")
    assert read_saved_labels()[:2] == [(True, False, [PROPOSAL]), (True, True, [])]
    press_keys(page, "Control+z")
    assert read_saved_labels()[1] == (False, False, [PROPOSAL])
    press_keys(page, ", u")
    expect(page.locator("#image-number")).to_have_text("2 / 3")


def test_mouse_moves_resizes_and_draws_boxes(page, read_saved_labels):
    for stroke in (((50, 40), (60, 50)), ((70, 60), (80, 70)), ((190, 20), (210, 40))):
        drag_mouse(page, *stroke)
    page.get_by_role("button", name="Accept").click()
    wait_until_saved(page)
    corrected, drawn = pytest.approx([50, 40, 30, 30], abs=0.5), pytest.approx([190, 20, 10, 20], abs=0.5)
    assert read_saved_labels()[0] == (True, True, [(corrected, "corrected"), (drawn, "drawn")])


def test_changes_are_saved_and_new_tab_resumes_after_tab_is_closed(page, server, read_saved_labels):
    for key in (*["ArrowRight"] * 5, "Enter"):
        page.keyboard.press(key)
    page.close()
    deadline = time.monotonic() + 5
    while not read_saved_labels()[0].reviewed and time.monotonic() < deadline:
        time.sleep(0.02)
    assert read_saved_labels()[0] == (True, True, [([45, 30, 20, 20], "corrected")])
    reopened_page = page.context.new_page()
    reopened_page.goto(server.url)
    expect(reopened_page.locator("#image-number")).to_have_text("2 / 3")


def test_failed_save_is_reported_blocks_editing_and_is_retried(page, read_saved_labels, tmp_path):
    (tmp_path / "labels.json").unlink()
    (tmp_path / "labels.json").mkdir()
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("alert")).to_contain_text("labels.json")
    page.keyboard.press("n")
    (tmp_path / "labels.json").rmdir()
    wait_until_saved(page)
    assert read_saved_labels()[0] == (False, False, [([41, 30, 20, 20], "corrected")])


@pytest.mark.parametrize("other_set", ["robots", "copy"])
@pytest.mark.parametrize("is_pending", [False, True])
def test_change_is_rejected_by_another_set_on_the_same_port(
    page, server, start_server, read_saved_labels, tmp_path, tmp_path_factory, other_set, is_pending
):
    other_directory = tmp_path_factory.mktemp(other_set)
    if other_set == "copy":
        shutil.copytree(tmp_path, other_directory, dirs_exist_ok=True)
    server.stop()
    if is_pending:
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("has stopped")
    other_server = start_server(other_directory, "ball" if other_set == "copy" else "robot", port=server.server_port)
    if not is_pending:
        page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text(f"now has the set {other_directory}, not {tmp_path.name}")
    expect(page.locator("#saving")).to_have_text("Not saved")
    other_labels = json.loads((other_directory / "labels.json").read_text())
    assert not any(image["reviewed"] for image in other_labels["images"])
    assert len(other_labels["annotations"]) == (3 if other_set == "copy" else 0)
    other_server.stop()
    start_server(tmp_path, "ball", port=server.server_port)
    wait_until_saved(page)
    assert read_saved_labels()[0] == (True, True, [PROPOSAL])


def test_hung_server_is_reported_stops_editing_and_prompts_on_closing(page, server, read_saved_labels):
    with server.store._lock:  # Images are served, but no change gets a response.
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("does not respond")
        page.wait_for_selector("#image[aria-busy=false]")
        for key in ("Enter", "Delete", "z"):
            page.keyboard.press(key)
        expect(page.locator("#progress")).to_have_text("1 of 3 reviewed")
        with page.expect_event("dialog") as prompt:
            page.close(run_before_unload=True)
        assert prompt.value.type == "beforeunload"
        prompt.value.dismiss()
    wait_until_saved(page)
    assert read_saved_labels()[:2] == [(True, True, [PROPOSAL]), (False, False, [PROPOSAL])]


def test_closing_prompts_before_a_pending_save_times_out(page, server):
    with server.store._lock:
        page.keyboard.press("ArrowRight")
        with page.expect_event("dialog") as prompt:
            page.close(run_before_unload=True)
        assert prompt.value.type == "beforeunload"
        prompt.value.dismiss()


def test_editing_resumes_after_a_restart(page, server, start_server, read_saved_labels, tmp_path):
    server.stop()
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text(f"pitchsense label {tmp_path} --port {server.server_port}")
    start_server(tmp_path, "ball", port=server.server_port)
    wait_until_saved(page)
    expect(page.get_by_role("alert")).to_be_hidden()
    press_keys(page, "n")
    assert read_saved_labels()[:2] == [(True, True, [PROPOSAL]), (True, True, [])]


@pytest.mark.parametrize("redo_key", ["Control+Shift+Z", "Control+y"])
def test_redo_reverses_undo_until_a_new_change(page, read_saved_labels, redo_key):
    press_keys(page, "ArrowRight n")
    press_keys(page, "Control+z Control+z")
    assert read_saved_labels()[0] == (False, False, [PROPOSAL])
    press_keys(page, redo_key)
    assert read_saved_labels()[0] == (False, False, [([41, 30, 20, 20], "corrected")])
    press_keys(page, redo_key)
    assert read_saved_labels()[0] == (True, True, [])
    press_keys(page, f"Control+z ArrowDown {redo_key}")
    assert read_saved_labels()[0] == (False, False, [([41, 31, 20, 20], "corrected")])


def test_second_enter_within_150_ms_accepts_nothing(page, read_saved_labels):
    page.clock.install(time=0)
    page.clock.pause_at(1000)
    page.keyboard.press("Enter")
    read_pixel = "() => document.getElementById('magnifier').getContext('2d').getImageData(9, 9, 1, 1).data[0]"
    deadline = time.monotonic() + 20
    while page.evaluate(read_pixel) != 40:  # The second image's gray level.
        assert time.monotonic() < deadline
    page.clock.run_for(150)
    page.keyboard.press("Enter")
    page.clock.resume()
    wait_until_saved(page)
    assert [reviewed for reviewed, _, _ in read_saved_labels()] == [True, False, False]


def test_drag_inside_a_box_draws_another_with_shift_or_in_draw_mode(page, read_saved_labels):
    page.keyboard.down("Shift")
    drag_mouse(page, (50, 40), (70, 60))
    page.keyboard.up("Shift")
    page.get_by_role("button", name="Draw over boxes").click()
    drag_mouse(page, (45, 35), (55, 45))
    expected = [(pytest.approx(bbox, abs=0.5), "drawn") for bbox in ([50, 40, 20, 20], [45, 35, 10, 10])]
    assert read_saved_labels()[0].boxes == [PROPOSAL, *expected]


def test_wheel_zooms_about_the_pointer_and_right_drag_pans(page, read_saved_labels):
    page.mouse.move(*convert_to_page(page, 120, 50))
    for zoom in ("1.4", "2.0"):
        page.mouse.wheel(0, -500 * math.log(2) / 2)
        expect(page.locator("#zoom")).to_have_text(f"Zoom {zoom}\N{MULTIPLICATION SIGN}")
    drag_mouse(page, (120, 50), (100, 50), button="right")
    drag_mouse(page, (120, 50), (140, 70))
    assert read_saved_labels()[0].boxes == [PROPOSAL, (pytest.approx([130, 50, 10, 10], abs=0.5), "drawn")]
    press_keys(page, ".")
    expect(page.locator("#zoom")).to_be_empty()


def test_pinch_zooms_and_draws_nothing(page, read_saved_labels):
    session = page.context.new_cdp_session(page)
    for event_type, half_span in (("touchStart", 50), ("touchMove", 100), ("touchMove", 150), ("touchEnd", 0)):
        points = [{"x": 600 + side * half_span, "y": 350 + side * half_span} for side in (-1, 1) if half_span]
        session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points})
    expect(page.locator("#zoom")).to_contain_text("Zoom 3.0")
    wait_until_saved(page)
    assert read_saved_labels()[0] == (False, False, [PROPOSAL])


def test_keys_map_to_the_same_shortcuts_on_other_layouts(page, read_saved_labels):
    cases = [
        ("\N{CYRILLIC SMALL LETTER YA}", "KeyZ", "Z"),
        ("\N{CYRILLIC SMALL LETTER BE}", "Comma", ","),
        ("\N{GREEK SMALL LETTER FINAL SIGMA}", "KeyW", "W"),
        ("\N{THAI CHARACTER SARA I}", "KeyB", "B"),
        ("'", "KeyW", "W"),  # Hebrew.
        ("z", "KeyY", "Z"),  # QWERTZ.
        ("=", "Digit0", "="),
        ("&", "Digit1", "1"),  # AZERTY.
        ("-", "Digit6", "-"),
        (";", "KeyZ", ";"),  # Dvorak.
    ]
    script = "async ([key, code]) => (await import('./keys.js')).getKeyName({ key, code })"
    assert [page.evaluate(script, case) for case in cases] == [name for _, _, name in cases]
    page.dispatch_event("body", "keydown", {"key": "\N{CYRILLIC SMALL LETTER TE}", "code": "KeyN"})
    wait_until_saved(page)
    assert read_saved_labels()[0] == (True, True, [])


def test_categories_are_reviewed_separately_and_names_stay_text(page, start_server, tmp_path):
    directory = tmp_path / "<b>final"
    page.goto(start_server(directory, "ball", "<i>robot").url)
    wait_until_saved(page)
    expect(page.locator("#set")).to_have_text("<b>final")
    press_keys(page, "Enter")
    press_keys(page, "2 b Enter")
    expect(page).to_have_title("<b>final: <i>robot - pitchsense label")
    expect(page.get_by_role("button", name="No <i>robot here")).to_be_visible()
    press_keys(page, "1 n")
    assert [image.boxes.tolist() for image in read_labelled_images(directory, "ball")] == [[PROPOSAL[0]], []]
    assert [image.boxes.tolist() for image in read_labelled_images(directory, "<i>robot")] == [[[80, 30, 40, 40]]]
    press_keys(page, "z z")
    expect(page.get_by_role("button", name="<i>robot 2")).to_have_attribute("aria-pressed", "true")
