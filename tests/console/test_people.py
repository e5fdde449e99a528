"""Signing in and out, and whose name goes on the record."""

import re

from playwright.sync_api import expect

from tests.support.browser import card, confirm, console_page, open_trap, point_at, press
from tests.support.labelling import rectangle, save_label, whole_worms
from tests.support.proxy import tls_proxy


def sign_in(page, token, name=""):
    page.get_by_label("Token").fill(token)
    page.get_by_label("Your name").fill(name)
    press(page, "Sign in")


def change_worm(page, worm, change):
    press(worm, change)
    page.get_by_label("Reason").fill("a test")
    confirm(page, change)


def test_operators_take_turns_over_tls_behind_a_reverse_proxy(browser, daemon, run_id, tmp_path):
    with (
        tls_proxy(tmp_path, daemon.url) as proxy,
        console_page(browser, proxy, ignore_https_errors=True) as page,
    ):
        page.goto(f"runs/{run_id}/report?analysis=1")
        sign_in(page, daemon.tokens["operator"], "Ana")
        expect(page).to_have_url(f"{proxy.url}runs/{run_id}/report?analysis=1")
        expect(page.locator("body")).to_contain_text("Simulated run")
        [cookie] = page.context.cookies()
        assert (cookie["secure"], cookie["httpOnly"], cookie["path"]) == (True, True, "/rig1/")

        page.goto("./#/open/runs%2F..%2Frig%2Fpicture")
        expect(page.locator("main")).to_contain_text("does not lead to a report")
        page.goto(f"./#/review/{run_id}/A1")
        expect(page.locator("#person")).to_have_text("AnaToken operator (operator)")
        name = page.locator(".worm.measured").first.get_attribute("aria-label")
        worm = page.get_by_role("listitem", name=name)
        change_worm(page, worm, "Exclude")
        expect(worm.get_by_role("button", name="Restore")).to_be_focused()

        press(page.locator("header"), "Sign out")
        sign_in(page, daemon.tokens["operator"])
        change_worm(page, worm, "Restore")
    changes = [e for e in daemon.get(f"/runs/{run_id}/journal") if e["event"] == "review"][-2:]
    assert [change["actor"] for change in changes] == ["Ana (token operator)", "operator"]


def test_the_operator_field_and_the_name_at_the_top_are_one(page):
    page.goto("/#/start")
    page.get_by_label("Run name").fill("kept as a draft")
    page.locator("#person").click()
    page.get_by_label("Name", exact=True).fill("Ben")
    confirm(page, "Save")
    expect(page.get_by_label("Operator")).to_have_value("Ben")
    page.get_by_label("Operator").fill("Cy")
    page.keyboard.press("Tab")
    expect(page.locator("#person")).to_contain_text("Cy")


def test_a_viewer_only_looks_in_review_label_and_adapt(browser, daemon, run_id):
    path = whole_worms(daemon, run_id)[0]
    save_label(daemon, path, rectangle(100, 500), "Vi")
    with console_page(browser, daemon) as page:
        page.goto(f"/#/review/{run_id}")
        sign_in(page, "nema_wrong")
        expect(page.get_by_role("alert")).to_contain_text("This token is not known")
        sign_in(page, f" {daemon.tokens['viewer']} ")
        worm = page.locator(".worm.measured").first
        expect(worm.get_by_role("button", name="Exclude")).to_be_disabled()
        expect(worm.locator("img").first).not_to_have_js_property("naturalWidth", 0)

        writes = []
        page.on("request", lambda sent: sent.method != "GET" and writes.append(sent.url))
        open_trap(page, path)
        page.mouse.click(*point_at(page, 0.5))
        for key in ("3", "d", "Enter", "ArrowDown"):
            page.keyboard.press(key)
        for name in ("Finish and next", "Correct the measures", "Empty", "Draw anew"):
            expect(page.get_by_role("button", name=name)).to_be_disabled()

        press(page, "Adapt")
        expect(card(page, "Fine-tune")).to_contain_text("at least 5 outlined whole worms")
        for name in ("Start fine-tuning", "Upload a model"):
            expect(page.get_by_role("button", name=name)).to_be_disabled()
        assert all(re.search("/finetunes/preflight$", url) for url in writes)

        page.context.clear_cookies()
        expect(page.get_by_label("Token")).to_be_visible()
