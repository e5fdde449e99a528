// Starts a fine-tune, once the daemon has found nothing that would make it fail.

import { post } from "../../core/api.js";
import { h, update } from "../../core/dom.js";
import { mayChange } from "../../core/session.js";
import { count, date } from "../../core/words.js";
import { action, checkbox, field } from "../../parts/controls.js";
import { textInput } from "../../parts/dialog.js";
import { notice } from "../../parts/messages.js";

const RECHECK_MS = 15_000;
const NO_RUN = { message: "Tick at least one run." };
const NO_NAME = { message: "Give the new model a name." };

/** Returns the form's elements, and a function that checks it again. */
export function finetuneForm(scope, labelled, onStarted) {
  const runs = new Set(labelled.filter(({ problem }) => !problem).map(({ id }) => id));
  const name = textInput({ value: `Fine-tuned ${date(Date.now())}`, oninput: () => check() });
  const limits = { min: 0.01, max: 240, step: "any", required: true };
  const minutes = h("input", { type: "number", value: 3, ...limits });
  const wanted = () => ({ name: name.value.trim(), runs: [...runs] });
  const findings = h("div.stack");

  async function begin() {
    if (!minutes.reportValidity()) return;
    await post("/finetunes", { ...wanted(), minutes: minutes.valueAsNumber });
    await onStarted();
  }

  async function findProblems() {
    if (!runs.size) return [NO_RUN];
    if (!wanted().name) return [NO_NAME];
    return (await post("/finetunes/preflight", wanted())).problems;
  }

  const start = action("Start fine-tuning", begin, { class: "primary", disabled: true });
  const check = scope.every(RECHECK_MS, async () => {
    const problems = await findProblems();
    update(findings, problems, () => problems.map((problem) => notice("warning", problem)));
    start.disabled = problems.length > 0 || !mayChange();
  });
  const option = (run) => {
    if (run.problem) return notice("warning", run.problem);
    const about = `${count(run.traps, "trap")}, ${count(run.full_worms, "outlined worm")}`;
    return checkbox(h("span", h("b", run.name), h("small", about)), true, (isChosen) => {
      runs[isChosen ? "add" : "delete"](run.id);
      check();
    });
  };
  const elements = [
    h("p.quiet", "It starts from the model in use, and holds out a fifth of the labels as a test."),
    h("div", labelled.map(option)),
    h("div.fields", field("Model name", name), field("Time limit, minutes", minutes)),
    findings,
    start,
  ];
  return { elements, check };
}
