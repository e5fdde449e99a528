"""The console says what the gasket's owner measures, and nothing kinder."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, card, confirm, console_page, press
from tests.support.daemon import TINY_PROTOCOL, DaemonProcess, eventually, write_rig
from tests.support.pressure import bring_deadline_forward

DEAD_LAMP = """
[alignment]
mode = "nominal"
[checks]
retakes = 0
pause_after_flagged_fields = 2
[[simulator.faults]]
kind = "lamp_dead"
times = 1000
"""
LOST_LINK = '[[simulator.faults]]\nkind = "pressure_link_lost"\nafter_frames = 1'
LEAK = '[[simulator.faults]]\nkind = "leak"\nafter_frames = 1'
DRAWN = """async (samples) => {
    const script = document.querySelector("script[type=module]").src;
    const { pressureTrace } = await import(new URL("pages/watch/pressure_trace.js", script));
    return pressureTrace(samples).querySelector("path.line").getAttribute("d");
}"""


@pytest.fixture
def start_daemon(browser, tmp_path):
    return lambda settings: DaemonProcess(tmp_path, write_rig(tmp_path, settings))


def journal_has(daemon, run_id, **wanted):
    return any(wanted.items() <= entry.items() for entry in daemon.get(f"/runs/{run_id}/journal"))


def test_a_leak_is_one_banner_on_a_phone_and_is_still_shown_after_a_restart(browser, start_daemon):
    with start_daemon(LEAK) as daemon, console_page(browser, daemon, PHONE) as page:
        assert len(daemon.wait_for_rest(daemon.start_run(wells=["A1", "A2"]))["faults"]) > 2
        page.goto("/")
        expect(card(page, "Faults").get_by_role("listitem")).to_have_count(1)
        banner = page.locator(".notice", has_text="The pressure is")
        expect(banner).to_have_count(1)
        expect(banner).to_contain_text("Check the gasket's seal")
        for shown in (banner, card(page, "Faults")):
            expect(shown).to_contain_text(re.compile("Code: (leak|pressure_low|hold_lost)"))
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

        daemon.kill("rig")
        daemon.wait_until_ready()
        page.reload()
        expect(page.locator("#rig-state")).to_contain_text(re.compile(r"Interrupted, [\d.]+ kPa"))
        expect(card(page, "Faults")).to_be_visible()
        expect(page.locator("main")).not_to_contain_text("not held")


def test_flags_a_restart_an_expired_hold_and_another_chip_are_all_shown(browser, start_daemon):
    with start_daemon(DEAD_LAMP) as daemon, console_page(browser, daemon, person="Ana") as page:
        protocol = TINY_PROTOCOL | {"fields_per_well": 4}
        run_id = daemon.start_run(protocol=protocol, chip_id="chip 1")
        assert daemon.wait_for_rest(run_id)["cause"]["code"] == "fields_flagged"
        page.goto("/")
        main, pill = page.locator("main"), page.locator("#rig-state")
        expect(main).to_contain_text("fields flagged. The worms are still held.")

        page.set_viewport_size(PHONE)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

        daemon.post(f"/runs/{run_id}/resume")
        daemon.wait_for(run_id, "holding")
        daemon.kill("rig")
        page.goto("/")
        expect(pill).to_have_text("sim-small: Interrupted, 20.7 kPa")
        expect(main).to_contain_text("fields flagged. The worms are still held.")

        daemon.stop()
        expect(pill).to_contain_text("pressure unknown")
        bring_deadline_forward(daemon.data_dir, left_s=0)
        daemon.start()
        daemon.post(f"/runs/{run_id}/resume")
        expect(pill).to_have_text("sim-small: Holding")
        expect(main).to_contain_text("The hold was lost")
        expect(main).to_contain_text("not held")
        expect(main).not_to_contain_text("still held")

        daemon.kill("rig")
        daemon.post("/rig/jog", {"dx_um": 5})
        press(page, "Retake all")
        page.get_by_label("The label on the chip").fill("chip 2")
        press(page.get_by_role("dialog"), "Load again")
        expect(page.get_by_role("dialog")).to_contain_text('It is not "chip 2"')
        page.get_by_label("The label on the chip").fill("chip 1")
        confirm(page, "Load again")
        eventually(lambda: journal_has(daemon, run_id, code="loaded_again", actor="Ana"))
        assert journal_has(daemon, run_id, action="retake", load_again=True, chip_label="chip 1")


def test_a_cancel_that_cannot_vent_never_looks_safe(browser, start_daemon):
    with start_daemon(LOST_LINK) as daemon, console_page(browser, daemon, person="Ana") as page:
        run_id = daemon.start_run(wells=["A1", "B1"])
        daemon.wait_for_rest(run_id)
        daemon.post(f"/runs/{run_id}/cancel")
        assert daemon.http.get("/health").json()["code"] == "vent_failed"
        page.goto("/#/start")
        main = page.locator("main")
        expect(main).to_contain_text("may still be under pressure")
        expect(main).not_to_contain_text("Nothing stands in the way")
        page.goto(f"/#/watch/{run_id}")
        expect(main).to_contain_text("do not open the gasket")
        expect(main).not_to_contain_text("not held")

        line = card(page, "Pressure").locator("path.line")
        held = line.get_attribute("d")
        daemon.stop()
        daemon.start()  # which mends the simulated link
        expect(main).to_contain_text("not held")
        expect(line).not_to_have_attribute("d", held)

        samples = [{"unix_s": s, "pressure_kpa": 20, "setpoint_kpa": 20} for s in (0, 5, 300, 305)]
        assert page.evaluate(DRAWN, samples).count("M") == 2
