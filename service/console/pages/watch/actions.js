// Steering a run. Whatever lets the worms go, or moves them, asks first.

import { post, url } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { count, hasEnded } from "../../core/words.js";
import { action, checkbox, link, newTabLink } from "../../parts/controls.js";
import { ask } from "../../parts/dialog.js";

const MORE_CYCLES = 5;

/** Resume or retake, asking for whatever the rig turns out to need. */
export async function goOn(feed, name, options = {}) {
  const send = (more) => post(`${feed.path}/${name}`, { ...options, ...more });
  try {
    await send();
  } catch (error) {
    if (error.code !== "hold_lost" && error.code !== "a1_not_confirmed") throw error;
    const answers = { load_again: true };
    const confirmA1 = (checked) => (answers.a1_confirmed = checked);
    await ask({
      title: "Load the chip again?",
      body: [
        h("p", "The pressure was lost, so worms may have changed traps."),
        h("p", "Finished wells are kept. The others are imaged whole, and the report says so."),
        error.code === "a1_not_confirmed" &&
          checkbox("I have seen A1 where it was taught", false, confirmA1, { required: true }),
      ],
      confirm: "Load again",
      onConfirm: () => send(answers),
    });
  }
}

export function release(feed) {
  const flagged = count(feed.run.flagged_fields.length, "flagged field");
  return ask({
    title: "Release the worms?",
    body: h("p", `This accepts ${flagged}. Released worms cannot be imaged again.`),
    confirm: "Release",
    tone: "danger",
    onConfirm: () => post(`${feed.path}/release`),
  });
}

function cancel(feed) {
  return ask({
    title: "Cancel this run?",
    body: h(
      "p",
      "The worms are released for good. The fields stored so far are kept and analysed.",
    ),
    confirm: "Cancel the run",
    decline: "Keep going",
    tone: "danger",
    onConfirm: () => post(`${feed.path}/cancel`),
  });
}

export function controls(feed, refresh) {
  const { run, path } = feed;
  const offer = (name, label, task, attributes) =>
    run.actions.includes(name) && action(label, () => task().finally(refresh), attributes);
  const pauseLabel = run.pause_requested ? "Pausing…" : "Pause";
  // What comes and goes stands on the left, so that Pause and Cancel stay where they are.
  return [
    run.progress.fields_stored > 0 && link("Review", `#/review/${run.id}`),
    offer("load", `${MORE_CYCLES} more cycles`, () =>
      post(`${path}/load`, { cycles: MORE_CYCLES }),
    ),
    offer("pause", pauseLabel, () => post(`${path}/pause`), { disabled: run.pause_requested }),
    offer("resume", "Resume", () => goOn(feed, "resume"), { class: "primary" }),
    offer("cancel", "Cancel", () => cancel(feed), { class: "caution" }),
    hasEnded(run) &&
      run.report === "ready" &&
      newTabLink("Report", url(`${path}/report`), { class: "primary" }),
  ];
}
