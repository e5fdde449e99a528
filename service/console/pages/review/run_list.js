// Past runs, and pooling some of them into a study.

import { get, post, url } from "../../core/api.js";
import { h, update } from "../../core/dom.js";
import { count, date, hasEnded } from "../../core/words.js";
import { action, button, card, checkbox, field, link } from "../../parts/controls.js";
import { newTabLink, pageHead, row, statePill, table } from "../../parts/controls.js";
import { ask, textInput } from "../../parts/dialog.js";
import { emptyState, toast } from "../../parts/messages.js";
import { downloads } from "./downloads.js";

const PAGE_LENGTH = 30;
const REST_MS = 10_000;

function studyTable(studies) {
  const cells = (study) => {
    const path = `/studies/${study.id}`;
    const report = newTabLink("Report", url(`${path}/report`));
    const buttons = h("div.row.end", downloads(path), report);
    return [
      h("b", study.name),
      count(study.runs.length, "chip"),
      date(study.created_at),
      study.created_by,
      buttons,
    ];
  };
  return table(["Study", "Pooled", "Made", "By", ""], studies.map(cells));
}

export async function runListPage(scope) {
  let [runs, studies] = await Promise.all([get("/runs"), get("/studies")]);
  let length = PAGE_LENGTH;
  const chosen = new Set();
  const [list, pooling, pooled] = [h("div.stack"), h("div"), h("div")];
  const search = textInput({
    type: "search",
    placeholder: "Find a run",
    "aria-label": "Find a run",
  });

  async function pool() {
    const name = textInput({ required: true });
    const isMade = await ask({
      title: `Pool ${count(chosen.size, "chip")} into a study`,
      body: [h("p", "The study keeps the results as they are now."), field("Study name", name)],
      confirm: "Pool",
      onConfirm: () => post("/studies", { name: name.value, runs: [...chosen].sort() }),
    });
    if (!isMade) return;
    toast("The study's report is ready.");
    await refresh();
    pooled.scrollIntoView({ block: "nearest" });
  }

  function cells(run) {
    const choose = (isChosen) => {
      chosen[isChosen ? "add" : "delete"](run.id);
      show();
    };
    const box = { "aria-label": `Pool ${run.name}`, disabled: !run.progress.fields_analyzed };
    return [
      checkbox("", chosen.has(run.id), choose, box),
      [h("b", run.name), h("small", [run.chip_id, run.operator].filter(Boolean).join(" · "))],
      date(run.created_at),
      statePill(run.state),
      `${run.progress.fields_analyzed} / ${run.progress.fields_total}`,
      h(
        "div.row.end",
        !hasEnded(run) && link("Watch", `#/watch/${run.id}`),
        link("Open", `#/review/${run.id}`),
      ),
    ];
  }

  function show() {
    const words = search.value.toLowerCase().trim();
    const text = (run) => [run.name, run.operator, run.chip_id, run.id].join(" ").toLowerCase();
    const found = runs.filter((run) => text(run).includes(words));
    const more = () => {
      length += PAGE_LENGTH;
      show();
    };
    const key = found.map((run) => [run.id, run.state, run.progress.fields_analyzed]);
    update(list, [key, length, runs.length], () => {
      if (!runs.length) return emptyState("No run yet", "", link("Start a chip", "#/start"));
      if (!found.length) return emptyState("No run matches");
      const headings = ["Pool", "Run", "Started", "State", "Fields", ""];
      return [
        table(headings, found.slice(0, length).map(cells)),
        found.length > length && button("Show more", more),
      ];
    });
    update(pooling, chosen.size, () =>
      action("Pool into a study", pool, { disabled: !chosen.size }),
    );
    update(pooled, studies, () =>
      studies.length
        ? studyTable(studies)
        : h("p.quiet", "Tick the chips of one experiment to pool them."),
    );
  }

  const refresh = scope.every(REST_MS, async () => {
    [runs, studies] = await Promise.all([get("/runs"), get("/studies")]);
    show();
  });
  search.addEventListener("input", show);
  show();
  return [pageHead("Review"), card(["Runs", row(search, pooling)], list), card("Studies", pooled)];
}
