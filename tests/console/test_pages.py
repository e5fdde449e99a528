"""The other pages, and what holds on all of them."""

import csv
import re

from playwright.sync_api import expect

from tests.support.browser import PHONE, TABLET, card, confirm, press
from tests.support.daemon import TINY_PROTOCOL, eventually

SMALLEST_TARGET_PX = 44
TOO_SMALL = """(least) => [...document.querySelectorAll("a, button, select, input, .check")]
    .filter((target) => target.checkVisibility() && target.type !== "checkbox")
    .filter((target) => Math.min(target.offsetWidth, target.offsetHeight) < least)
    .map((target) => target.outerHTML)"""


def upload(page, name, text):
    file = {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
    page.locator("input[type=file]").set_input_files(file)


def test_pages_fit_a_tablet_and_a_phone_suit_gloves_and_keep_text_as_text(
    open_console, run_id, markup
):
    page = open_console(viewport=TABLET, person=markup)
    last_to_appear = {
        "start": "Nothing stands in the way",
        "setup": "Teach A1",
        f"watch/{run_id}": f"{markup} EC10",
        "review": f"{markup} · {markup}",
        f"review/{run_id}/A2": f"A2 {markup} 4 µM",
        "label": "Choose a run",
        f"label/{run_id}": f"{markup} · Model",
        "adapt": "Shipped with nemascope",
    }
    for address, text in last_to_appear.items():
        page.goto(f"/#/{address}")
        expect(page.locator("main")).to_contain_text(text)
        for screen in (PHONE, TABLET):
            page.set_viewport_size(screen)
            assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"], address
        assert page.evaluate(TOO_SMALL, SMALLEST_TARGET_PX) == [], address
        assert page.locator("img[src=x]").count() == 0, address


def test_a_bad_plate_map_never_leaves_the_one_before_in_force(page):
    page.goto("/#/start")
    page.get_by_label("Run name").fill("kept")
    upload(page, "good.csv", "well,compound,dose,unit\nB2,MeHg,3,µM\n")
    expect(card(page, "Preflight")).to_contain_text("5 fields")
    page.reload()
    expect(page.get_by_label("Run name")).to_have_value("kept")
    expect(page.locator("[data-well=B2]")).to_contain_text("3 µM")

    upload(page, "bad.csv", "well,compound,dose,unit\nZ9,MeHg,3,µM\n")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("Z9.*Code: "))
    expect(page.locator("[data-well=B2]")).to_have_text("B2")
    preflight = card(page, "Preflight")
    expect(preflight).to_contain_text("The plate map could not be read")
    expect(preflight).not_to_contain_text("Nothing stands in the way")
    expect(preflight.get_by_role("button", name="Start")).to_be_disabled()
    press(page, "Go on without a map")
    expect(preflight).to_contain_text("Nothing stands in the way")
    press(page, "None")
    expect(card(page, "Preflight")).to_contain_text("No well is chosen")
    expect(card(page, "Preflight").get_by_role("button", name="Start")).to_be_disabled()


def test_set_up_jogs_the_stage_and_confirms_a1_for_the_next_run(page, daemon):
    page.goto("/#/setup")
    press(page, "Go to A1")
    expect(page.get_by_alt_text("Live picture")).not_to_have_js_property("naturalWidth", 0)
    a1 = daemon.get("/rig/position")
    press(page.get_by_role("group", name="XY step"), "1,000")
    press(page, "X +")
    press(page, "Z −")
    moved = a1 | {"x_um": a1["x_um"] + 1000, "z_um": a1["z_um"] - 5}
    eventually(lambda: daemon.get("/rig/position") == moved)
    expect(card(page, "Stage, µm")).to_contain_text(f"{moved['x_um']:,.1f}")
    press(page, "This is A1")
    expect(page.get_by_label("I have seen A1")).to_be_checked()


def test_review_replaces_a_plate_map_pools_chips_and_downloads(page, daemon, run_id):
    protocol = daemon.get(f"/runs/{run_id}/plan")["protocol"]
    second = daemon.wait_for_rest(daemon.start_run(name="second", protocol=protocol))["id"]
    page.goto(f"/#/review/{second}")
    upload(page, "late.csv", "well,compound,dose,unit\nA1,DMSO,0,µM\n")
    expect(page.get_by_role("dialog")).to_contain_text("A1Not on the mapDMSO 0Vehicle")
    press(page, "Map added after the run began")
    confirm(page, "Use this map")
    expect(page.locator("[data-well=A1]")).to_contain_text("Vehicle")

    page.goto("/#/review")
    page.get_by_label("Pool second").check()
    page.get_by_label("Pool <img").check()
    press(page, "Pool into a study")
    page.get_by_label("Study name").fill("both")
    confirm(page, "Pool")
    expect(page.get_by_role("heading", name="both")).to_be_visible()
    press(page, "Downloads")
    with page.expect_download() as download:
        page.get_by_role("link", name="wells.csv").click()
    with download.value.path().open(encoding="utf-8-sig") as file:
        assert sorted(row["well"] for row in csv.DictReader(file)) == ["A1", "A1", "A2"]


def test_watch_shows_stale_data_and_recovers_when_the_daemon_is_back(page, daemon):
    every_well = {"wells": None, "protocol": TINY_PROTOCOL | {"fields_per_well": 5}}
    run_id = daemon.start_run(**every_well)
    daemon.post(f"/runs/{run_id}/pause")
    page.goto("/")
    state = page.locator(".title .pill").first
    expect(state).to_have_text("Paused")

    daemon.kill("api")
    expect(page.get_by_role("status")).to_contain_text("out of date")
    press(page, "Resume")
    expect(page.locator("#toasts")).to_contain_text("did not answer")
    daemon.start()
    expect(page.locator("#toasts")).not_to_contain_text("did not answer")
    expect(state).to_have_text("Interrupted")
    expect(page.locator("main").get_by_role("alert")).to_contain_text("Resume the run")
    expect(page.get_by_role("status", include_hidden=True)).to_be_empty()

    press(page, "Cancel")
    confirm(page, "Keep going")
    assert daemon.get(f"/runs/{run_id}")["state"] == "interrupted"
    press(page, "Cancel")
    confirm(page, "Cancel the run")
    expect(state).to_have_text("Cancelled")
