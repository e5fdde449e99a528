// Adapt: fine-tune the model on this lab's labels, compare the two, and choose.

import { get, post, put, url } from "../../core/api.js";
import { h, update } from "../../core/dom.js";
import { count, date } from "../../core/words.js";
import { action, card, checkbox, field, fileButton, link } from "../../parts/controls.js";
import { pageHead, pill, table } from "../../parts/controls.js";
import { textInput } from "../../parts/dialog.js";
import { emptyState, toast } from "../../parts/messages.js";
import { finetuneCard, isUnderWay } from "./finetune.js";

const FINETUNES_SHOWN = 5;

function startForm(labelled, onStarted) {
  const runs = new Set(labelled.map(({ id }) => id));
  const name = textInput({ value: `Fine-tuned ${date(Date.now())}`, required: true });
  const minutes = h("input", {
    type: "number",
    value: 3,
    min: 0.01,
    max: 240,
    step: "any",
    required: true,
  });
  const start = action(
    "Start fine-tuning",
    async () => {
      if (!name.reportValidity() || !minutes.reportValidity()) return;
      await post("/finetunes", {
        name: name.value,
        runs: [...runs],
        minutes: minutes.valueAsNumber,
      });
      await onStarted();
    },
    { class: "primary" },
  );
  const option = (run) => {
    const about = `${count(run.traps, "trap")}, ${count(run.full_worms, "outlined worm")}`;
    return checkbox(h("span", h("b", run.name), h("small", about)), true, (isChosen) => {
      runs[isChosen ? "add" : "delete"](run.id);
      start.disabled = !runs.size;
    });
  };
  return [
    h(
      "p.quiet",
      "It starts from the model in use, and keeps a fifth of the labels back for the comparison.",
    ),
    h("div", labelled.map(option)),
    h("div.fields", field("Model name", name), field("Time limit, minutes", minutes)),
    start,
  ];
}

function modelTable(models, choose) {
  const cells = (model) => [
    [
      h("b", model.name),
      h(
        "small",
        model.added_at
          ? `${model.id} · ${count(model.labels_learnt, "label")}`
          : "Shipped with nemascope",
      ),
    ],
    model.evaluated_on_rigs.join(", ") || "No rig",
    h("div.row.end", [
      model.chosen ? pill("In use", "good") : action("Use", () => choose(model.id)),
      link("Download", url(`/models/${model.id}/file`), { download: "" }),
    ]),
  ];
  return table(["Model", "Evaluated on", ""], models.map(cells));
}

export async function adaptPage(scope) {
  const read = () => Promise.all([get("/models"), get("/finetunes")]);
  let [labelled, [models, finetunes]] = await Promise.all([get("/labels"), read()]);
  const [library, form] = [h("div"), h("fieldset.stack")];
  const slots = Array.from({ length: FINETUNES_SHOWN }, () => h("div"));

  async function choose(model) {
    const { name } = await put("/chosen-model", { model });
    toast(`Later runs will use ${name}.`);
    await refresh();
  }

  async function upload(file) {
    const { name } = await post("/models", file);
    toast(`${name} is added.`);
    await refresh();
  }

  function show() {
    form.disabled = finetunes.some(isUnderWay);
    update(library, models, () => modelTable(models, choose));
    slots.forEach((slot, index) => {
      const finetune = finetunes[index];
      const isChosen = models.some(({ id, chosen }) => chosen && id === finetune?.model);
      update(
        slot,
        [finetune?.id, finetune?.state, isChosen],
        () => finetune && finetuneCard(finetune, isChosen, choose, refresh),
      );
      const bar = slot.querySelector(".bar div");
      if (bar) bar.style.width = `${100 * finetune.done_share}%`;
    });
  }

  const refresh = scope.every(1500, async () => {
    [models, finetunes] = await read();
    show();
  });
  update(form, null, () =>
    labelled.length
      ? startForm(labelled, refresh)
      : emptyState(
          "No finished labels yet",
          "A few dozen traps are enough.",
          link("Label traps", "#/label"),
        ),
  );
  show();
  const hint = h(
    "p.quiet",
    "The model in use analyses later runs. For a past run, open it in Review and choose Analyse again.",
  );
  return [
    pageHead("Adapt the model"),
    h("div.pair", [
      card("Fine-tune", form),
      card(["Models", fileButton("Upload a model", ".safetensors", upload)], library, hint),
    ]),
    slots,
  ];
}
