"""The report, in a real browser."""

import shutil

import pytest
from helpers import copy_episode_with_edit, run_cli_in_process
from playwright.sync_api import expect

NAME_WITH_MARKUP = "<img src=x onerror=alert(1)>&$data"


@pytest.fixture
def open_report(browser):
    """A function that opens a directory's report. A script error, a dialog or a network request fails the test."""
    errors = []
    with browser.new_context(offline=True) as context:

        def open_page(output_directory):
            page = context.new_page()
            page.on("pageerror", lambda error: errors.append(error))
            page.on("dialog", lambda dialog: errors.append(dialog))
            page.on("request", lambda request: errors.extend([request] if request.url.startswith("http") else []))
            page.goto((output_directory / "report.html").as_uri())
            return page

        yield open_page
    assert errors == []


def test_worst_event_click_seeks_to_its_time_robot_and_snapshot(open_report, match_bag, tmp_path):
    run_cli_in_process("replay", match_bag, "--out", tmp_path)
    page = open_report(tmp_path)
    expect(page.locator("#worst button")).to_have_count(10)
    headings = set(page.locator("h2:visible").all_text_contents())
    assert headings >= {"Scores", "Cost", "Error over time", "Teammate trust", "Packets sent", "Time by stage"}
    button = page.locator("#worst button").nth(3)
    button.click()
    time_text, robot = button.text_content().splitlines()[0].split(", robot ")
    expect(page.locator("#clock")).to_have_text(time_text)
    expect(page.locator("#robot")).to_have_value(robot)
    expect(page.get_by_alt_text(f"Robot {robot}'s camera at {time_text}")).to_be_visible()
    page.locator("#slider").fill("0")
    expect(page.locator("#clock")).to_have_text("0.0 s")


def mirror_start_pose_of_robot_2(row):
    time_s, robot, kind, name, *values = row.split(",")
    if (robot, kind) == ("2", "start"):
        x, y, heading, *_ = values
        values = -float(x), -float(y), float(heading) + 3.1416
    return ",".join(map(str, (time_s, robot, kind, name, *values)))


def test_report_shows_run_statistics_and_escapes_title_without_truth(open_report, episode, tmp_path):
    edited = copy_episode_with_edit(episode, tmp_path / "edited", lambda rows: map(mirror_start_pose_of_robot_2, rows))
    shutil.move(edited, tmp_path / NAME_WITH_MARKUP)
    run_cli_in_process("replay", tmp_path / NAME_WITH_MARKUP, "--out", tmp_path / "out")
    page = open_report(tmp_path / "out")
    expect(page.locator("h1")).to_have_text(f"pitchsense: replay of {NAME_WITH_MARKUP}")
    expect(page.locator("#charts .legendtext", has_text="mirrored")).to_be_visible()
    headings = set(page.locator("h2:visible").all_text_contents())
    assert headings >= {"Innovations", "Resets", "Disagreement between teammates"}
    assert "Scores" not in headings
    expect(page.locator("#worst button").first).to_contain_text("robot 2")
