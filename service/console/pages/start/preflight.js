// Shows the run's time, disk and problems, and the button that starts it.

import { post } from "../../core/api.js";
import { h, update } from "../../core/dom.js";
import { mayChange } from "../../core/session.js";
import { bytes, count, duration } from "../../core/words.js";
import { action, card, checkbox, figure, link } from "../../parts/controls.js";
import { notice } from "../../parts/messages.js";
import { rig } from "../../parts/status_bar.js";

const TYPING_PAUSE_MS = 250;
const RECHECK_MS = 15_000;
const NO_WELLS = { message: "No well is chosen.", remedy: "Tap the wells to image." };
const TAKEN = { message: "The rig is taken by another run.", remedy: "Let it end, or cancel it." };
const MAP_REFUSED = {
  message: "The plate map could not be read.",
  remedy: "Choose a corrected file, or go on without a map.",
};
// The API's remedies for these speak to scripts.
const SETUP_REMEDIES = {
  not_calibrated: "Teach it in Set-up.",
  a1_not_confirmed: "Look at A1 in Set-up, then confirm it here.",
};

function problemNotice(problem) {
  const remedy = SETUP_REMEDIES[problem.code];
  return remedy
    ? notice("bad", { ...problem, remedy }, link("Set-up", "#/setup"))
    : notice("bad", problem);
}

function figures(plan) {
  return h("div.figures", [
    figure("Wells", plan.wells.length, count(plan.fields_total, "field")),
    figure("Disk", bytes(plan.disk_needed_bytes), `${bytes(plan.disk_free_bytes)} free`),
    figure("Loading", duration(plan.loading_s), "at most"),
    figure("Imaging", duration(plan.imaging_s), count(plan.frames_total, "frame")),
  ]);
}

/** `isMapRefused` tells whether the last plate map could not be read, and is not yet dismissed. */
export function preflightCard(scope, toRequest, change, start, isMapRefused) {
  const [findings, hint] = [h("div.stack"), h("p.quiet.center")];
  const startButton = action("Start", start, { class: "primary large", disabled: true });
  // The names change nothing in the plan, so preflight need not wait for them.
  const question = () => JSON.stringify({ ...toRequest(), name: "preflight", operator: null });
  let answer = { plan: null, to: null };
  let timer;

  function show() {
    const { plan } = answer;
    const request = toRequest();
    const isClear = plan?.problems.length === 0 && !rig.takenBy && !isMapRefused();
    const asksA1 =
      request.a1_confirmed || plan?.problems.some((p) => p.code === "a1_not_confirmed");
    update(findings, [plan, rig.takenBy, asksA1, isMapRefused()], () => [
      !plan && h("p.quiet", "Checking…"),
      plan?.fields_total ? figures(plan) : null,
      rig.takenBy && notice("warning", TAKEN, link("Watch", "#/watch")),
      isMapRefused() && notice("warning", MAP_REFUSED),
      plan?.problems.map(problemNotice),
      plan?.warnings?.map((warning) => notice("warning", warning)),
      isClear && notice("good", { message: "Nothing stands in the way." }),
      asksA1 &&
        checkbox("I have seen A1 where it was taught", request.a1_confirmed, (a1_confirmed) =>
          change({ a1_confirmed }),
        ),
    ]);
    hint.textContent = isClear && !request.name ? "Give the run a name to start." : "";
    startButton.disabled = !(isClear && request.name && answer.to === question() && mayChange());
  }

  const askNow = scope.every(RECHECK_MS, async () => {
    const to = question();
    const request = JSON.parse(to);
    const plan = request.wells.length
      ? await post("/runs/preflight", request).catch(({ message, remedy, code }) => ({
          problems: [{ message, remedy, code }],
        }))
      : { problems: [NO_WELLS] };
    answer = { plan, to };
    show();
  });

  function check() {
    show();
    clearTimeout(timer);
    if (answer.to !== question()) timer = setTimeout(askNow, TYPING_PAUSE_MS);
  }

  scope.listen(window, "rig-changed", askNow);
  return { element: card("Preflight", findings, startButton, hint), check };
}
