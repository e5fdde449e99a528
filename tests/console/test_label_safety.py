"""No label is lost, overwritten or made up, whatever the network or a stray click does."""

from playwright.sync_api import expect

from tests.support.browser import card, confirm, open_trap, point_at, press
from tests.support.labelling import as_person, rectangle, save_label, whole_worms


def stored(daemon, path, person):
    return daemon.http.get(f"{path}/label", headers=as_person(person)).json()


def status(page):
    return page.locator(".title .pill")


def cut_saves(page):
    page.route("**/label?*", lambda route: route.abort())


def test_an_unsaved_drawing_outlives_a_reload_and_overwrites_nothing(open_console, daemon, run_id):
    page, path = open_console(person="Fay"), whole_worms(daemon, run_id)[0]
    warnings = []
    page.on("dialog", lambda dialog: (warnings.append(dialog.type), dialog.accept()))
    open_trap(page, path)
    cut_saves(page)
    press(page, "Partial")
    expect(status(page)).to_have_text("Not saved")
    press(page, "Skip")
    banner = page.get_by_role("status")
    expect(banner).to_contain_text("is not saved")
    page.reload()
    assert warnings == ["beforeunload"]
    press(banner, "Open")
    expect(page.get_by_role("button", name="Partial")).to_have_attribute("aria-pressed", "true")

    press(page, "Full")  # which finds the points again
    page.unroute("**/label?*")
    press(page, "Finish and next")
    expect(card(page, "Your traps")).to_contain_text("Done: 1")
    label = stored(daemon, path, "Fay")
    assert (label["trap_class"], label["draft"]) == ("full", False)
    assert len(label["points"]) == len(daemon.get(path)["model"]["outline"])

    open_trap(page, path)
    save_label(daemon, path, rectangle(100, 500), "Fay")  # as from another tab
    press(page, "Empty")
    expect(page.get_by_role("alert")).to_contain_text("was changed elsewhere")
    assert stored(daemon, path, "Fay")["points"] == rectangle(100, 500)["points"]
    press(page, "Use the saved label")
    expect(status(page)).to_have_text("Finished")


def test_stray_clicks_neither_finish_nor_unfinish_a_label(open_console, daemon, run_id):
    page, path = open_console(person="Gus"), whole_worms(daemon, run_id)[0]
    page.clock.install()
    open_trap(page, path)
    finish = page.get_by_role("button", name="Finish and next")
    expect(finish).to_be_enabled()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 2)
    finish.click()
    expect(card(page, "Your traps")).to_contain_text("Done: 1")
    point_at(page, 0)
    page.clock.run_for(400)
    expect(finish).to_be_disabled()
    page.keyboard.press("Enter")
    page.clock.resume()
    expect(finish).to_be_enabled()
    expect(status(page)).to_have_text("Not labelled by you")

    finished = stored(daemon, path, "Gus")
    open_trap(page, path)
    page.mouse.click(*point_at(page, 0.02))
    expect(status(page)).to_have_text("Finished, with a draft of changes")
    press(page, "Undo")
    expect(status(page)).to_have_text("Finished")
    assert stored(daemon, path, "Gus")["revision"] == finished["revision"]


def test_a_correction_is_shown_replaced_knowingly_and_withdrawn(open_console, daemon, run_id):
    page, path = open_console(person="Hal"), whole_worms(daemon, run_id)[3]
    before = daemon.get(path)["measures"]
    correction = rectangle(300, 800) | {"reason": "tail cut off"}
    daemon.http.post(f"{path}/correct", json=correction, headers=as_person("Ivy"))
    open_trap(page, path)
    expect(card(page, "Labeller")).to_contain_text("Ivy (token operator) corrected this worm")
    press(page, "Partial")
    expect(status(page)).to_have_text("Draft saved")
    xs = [point["x"] for point in stored(daemon, path, "Hal")["points"]]
    assert (round(min(xs)), round(max(xs))) == (300, 800)

    press(page, "Draw anew")
    for share in (0.3, 0.5, 0.7):
        page.mouse.click(*point_at(page, share))
    press(page, "Correct the measures")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("tail cut offYours will replace it")
    press(dialog, "Wrong class")
    press(dialog, "Correct")
    expect(dialog).to_contain_text("encloses too little")
    confirm(page, "Back")
    press(page, "Finish and next")
    expect(page.get_by_role("alert")).to_contain_text("encloses too little")
    assert stored(daemon, path, "Hal")["finished"] is None

    press(page, "Withdraw")
    page.get_by_label("Reason").fill("the model was right")
    confirm(page, "Withdraw")
    assert daemon.get(path)["measures"] == before


def test_a_damaged_label_file_is_named_on_the_label_and_adapt_pages(page, daemon, run_id):
    (damaged := daemon.data_dir / run_id / "labels" / "torn" / "A1.json").parent.mkdir(parents=True)
    damaged.write_text("{")
    try:
        page.goto("/#/label")
        expect(card(page, "Choose a run")).to_contain_text(f"Could not read {damaged}")
        press(page, "Adapt")
        expect(card(page, "Fine-tune")).to_contain_text(f"Could not read {damaged}")
    finally:
        damaged.unlink()
