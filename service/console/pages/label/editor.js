// The labeller for one trap.

import { get, post, trapPath } from "../../core/api.js";
import { fill, h, update } from "../../core/dom.js";
import { mayChange } from "../../core/session.js";
import { number, sentence, trapName } from "../../core/words.js";
import { action, attempt, button, choice, field, link, pill, row } from "../../parts/controls.js";
import { ask, textInput } from "../../parts/dialog.js";
import { notice, toast } from "../../parts/messages.js";
import { Drawing } from "./drawing.js";
import { keyHelp, listenToKeys } from "./keys.js";
import { followPointer } from "./pointer.js";
import { isSameTrap, trapAddress } from "./queue.js";
import { Stage } from "./stage.js";
import { sliceViewer } from "./viewer.js";

const ZOOM_STEP = 1.6;
const CLASSES = ["full", "partial", "empty"].map((name) => [name, sentence(name)]);
const STATUSES = {
  unlabelled: ["The model's answer", "plain"],
  saving: ["Saving…", "busy"],
  draft: ["Draft saved", "warning"],
  finished: ["Finished", "good"],
  unsaved: ["Not saved", "bad"],
};

const modelsAnswer = ({ model, focus_z }) => ({
  trap_class: model.trap_class ?? "empty",
  points: model.outline.map(([x, y]) => ({ x, y, z: focus_z })),
  open: false,
});

function facts({ model, measures }) {
  const counted = [measures.trap_class, measures.length_um && number(measures.length_um, 0, "µm")];
  const how = measures.flags.includes("corrected") ? "Corrected to" : "Counted as";
  const sure = number(100 * model.confidence, 0, "%");
  return `Model: ${model.trap_class}, ${sure} sure · ${how} ${counted.filter(Boolean).join(", ")}`;
}

export async function editor(scope, run, place, queue) {
  const path = trapPath(run.id, place);
  let [trap, saved] = await Promise.all([get(path), get(`${path}/label`)]);
  const drawing = saved
    ? new Drawing(path, { ...saved, open: false }, saved.draft ? "draft" : "finished")
    : new Drawing(path, modelsAnswer(trap), "unlabelled");
  const stage = new Stage(scope, trap, drawing);
  const viewer = sliceViewer(scope, path, trap, stage);
  const [status, about, failure] = [h("span"), h("p.quiet"), h("div")];
  let isErasing = false;

  function next() {
    const index = queue.to_do.findIndex((each) => isSameTrap(each, place));
    const others = [...queue.to_do.slice(index + 1), ...queue.to_do.slice(0, Math.max(index, 0))];
    location.hash = others.length ? trapAddress(run.id, others[0]) : `#/label/${run.id}`;
  }

  async function finish() {
    if (!drawing.isWhole) return;
    await drawing.finish();
    if (!scope.ended) next();
  }

  function correct() {
    const reason = textInput({ maxlength: 1000 });
    return ask({
      title: `Correct ${trapName(place)}`,
      body: [
        h("p", "The worm is measured again from your label. The change goes on the run's record."),
        field("Reason (optional)", reason),
      ],
      confirm: "Correct",
      onConfirm: async () => {
        await drawing.finish();
        trap = await post(`${path}/correct`, { ...drawing.body, reason: reason.value });
        toast("The measures are corrected.");
        show();
      },
    });
  }

  const discard = () =>
    ask({
      title: "Delete your label of this trap?",
      body: h("p", "Other people's labels, and any correction of the measures, stay."),
      confirm: "Delete",
      tone: "danger",
      onConfirm: () => drawing.discard().then(() => dispatchEvent(new Event("show-page-again"))),
    });

  const edit = (task) => (value) => mayChange() && task(value);
  const commands = {
    classify: edit((trap_class) => drawing.change({ trap_class })),
    undo: edit(() => drawing.undo()),
    redo: edit(() => drawing.redo()),
    clear: edit(() => drawing.change({ trap_class: "full", points: [], open: true })),
    close: edit(() => drawing.state.open && drawing.change({ open: false })),
    fromModel: edit(() => drawing.change(modelsAnswer(trap))),
    removeSelected: edit(() => stage.selected !== null && drawing.remove([stage.selected])),
    finish: edit(() => attempt(finish)),
    toggleErasing: () => ((isErasing = !isErasing), show()),
    toggleOutline: () => ((stage.showsOutline = !stage.showsOutline), show()),
    zoomIn: () => stage.zoom(ZOOM_STEP),
    zoomOut: () => stage.zoom(1 / ZOOM_STEP),
    fit: () => stage.fit(),
    step: viewer.step,
    swapChannel: viewer.swapChannel,
    next,
  };
  const classes = choice("Class", CLASSES, drawing.state.trap_class, commands.classify);
  const buttons = {
    undo: action("Undo", commands.undo),
    redo: action("Redo", commands.redo),
    erase: action("Erase points", commands.toggleErasing),
    hide: button("Hide outline", commands.toggleOutline),
    discard: action("Delete label", discard),
    correct: action("Correct the measures", correct),
    finish: action("Finish and next", finish, { class: "primary" }),
  };

  function show() {
    const enable = (name, isPossible) => (buttons[name].disabled = !(isPossible && mayChange()));
    enable("undo", drawing.canUndo);
    enable("redo", drawing.canRedo);
    enable("discard", drawing.status !== "unlabelled");
    enable("correct", drawing.isWhole);
    enable("finish", drawing.isWhole);
    buttons.erase.ariaPressed = isErasing;
    buttons.hide.ariaPressed = !stage.showsOutline;
    classes.show(drawing.state.trap_class);
    fill(status, pill(...STATUSES[drawing.status]));
    fill(about, run.name, " · ", facts(trap));
    update(failure, drawing.problem?.code, () => drawing.problem && notice("bad", drawing.problem));
    stage.draw();
  }

  let shownState = drawing.state;
  drawing.onChange = () => {
    if (shownState !== drawing.state) [shownState, stage.selected] = [drawing.state, null];
    show();
  };
  followPointer(stage, drawing, {
    isErasing: () => isErasing,
    mayEdit: mayChange,
    step: viewer.step,
  });
  listenToKeys(scope, commands);
  scope.listen(window, "beforeunload", (event) => {
    if (["saving", "unsaved"].includes(drawing.status)) event.preventDefault();
  });
  show();
  const zoom = (label, command, name) => button(label, command, { "aria-label": name });
  return [
    h("div.page-head", [
      h("div.title", row(h("h1", trapName(place)), status), about),
      row(
        link("Gallery", `#/review/${run.id}/${place.well}`),
        button("Skip", next),
        buttons.correct,
        buttons.finish,
      ),
    ]),
    h("section.card", { "aria-label": "Labeller" }, [
      h("div.toolbar", [
        classes,
        row(buttons.undo, buttons.redo, buttons.erase, buttons.hide),
        row(
          action("Draw anew", commands.clear),
          action("From model", commands.fromModel),
          buttons.discard,
        ),
      ]),
      h("div.stage", stage.canvas, [
        h(
          "div.row.zoom",
          zoom("−", commands.zoomOut, "Zoom out"),
          zoom("+", commands.zoomIn, "Zoom in"),
          button("Fit", commands.fit),
        ),
      ]),
      failure,
      viewer.failure,
      h("div.toolbar", viewer.controls, button("Keys", keyHelp)),
    ]),
  ];
}
