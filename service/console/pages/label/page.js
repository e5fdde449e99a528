// Label: choose a run, then work through its traps, the least certain first.

import { get, runPath } from "../../core/api.js";
import { h } from "../../core/dom.js";
import { mayChange, person } from "../../core/session.js";
import { count, date } from "../../core/words.js";
import { button, card, link, pageHead, pagedList, table } from "../../parts/controls.js";
import { askForName } from "../../parts/identity.js";
import { emptyState, notice } from "../../parts/messages.js";
import { editor } from "./editor.js";
import { agreementCard, queueCard, trapAddress } from "./queue.js";

const RUNS_OFFERED = 30;

const aboutLabels = ({ traps, labellers, problem }) =>
  problem ? notice("warning", problem) : [count(traps, "trap"), h("small", labellers.join(", "))];

async function runChooser() {
  const [runs, labelled] = await Promise.all([get("/runs"), get("/labels")]);
  const analysed = runs.filter((run) => run.progress.fields_analyzed);
  if (!analysed.length) {
    const why = "Traps can be labelled as soon as their field has been analysed.";
    return emptyState("Nothing to label yet", why, link("Start a chip", "#/start"));
  }
  const cells = (run) => {
    const labels = labelled.find(({ id }) => id === run.id);
    return [
      h("b", run.name),
      date(run.created_at),
      labels ? aboutLabels(labels) : "–",
      h("div.row.end", link("Label", `#/label/${run.id}`)),
    ];
  };
  const list = pagedList(analysed, RUNS_OFFERED, (shown) =>
    table(["Run", "Started", "Labelled", ""], shown.map(cells)),
  );
  return [pageHead("Label"), card("Choose a run", list)];
}

export async function labelPage(scope, id, well, field, trap) {
  scope.listen(window, "person-changed", () => dispatchEvent(new Event("show-page-again")));
  if (!id) return runChooser();
  if (!person() && mayChange()) {
    const enter = button("Enter your name", askForName, { class: "primary" });
    return emptyState("Who is labelling?", "Each labeller's work is kept apart.", enter);
  }
  const [run, queue] = await Promise.all([get(runPath(id)), get(`${runPath(id)}/label-queue`)]);
  if (scope.ended) return null;
  if (trap === undefined && queue.to_do.length) {
    return location.replace(trapAddress(id, queue.to_do[0]));
  }
  const place = trap === undefined ? null : { well, field: Number(field), trap: Number(trap) };
  const nothingLeft = () =>
    queue.done.length
      ? emptyState(
          "You have labelled every trap of this run",
          "",
          link("Adapt the model", "#/adapt"),
        )
      : emptyState(
          "This run has no trap to label",
          "No field has been analysed, or the pictures were removed.",
        );
  return [
    place ? await editor(scope, run, place, queue) : nothingLeft(),
    h("div.pair", queueCard(id, queue, place), agreementCard(id)),
  ];
}
