// A run's title, and what has become of its analysis, its report and its upload.

import { post, runPath } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, date, fieldName } from "../core/words.js";
import { action, pill, row, statePill } from "./controls.js";
import { notice } from "./messages.js";

export function runTitle(run) {
  const facts = [date(run.created_at), run.operator, run.chip, run.chip_id, run.protocol];
  return [
    row(h("h1", run.name), statePill(run.state), run.simulated && pill("Simulated")),
    h("p.quiet", facts.filter(Boolean).join(" · ")),
  ];
}

export function analysisNotices(run, refresh) {
  const retry = () =>
    run.report !== "none" && action("Try again", () => post(`${runPath(run.id)}/report`).then(refresh));
  const [failed] = run.failed_fields;
  const unanalysed = failed && {
    message: `${count(run.failed_fields.length, "field")} could not be analysed.`,
    remedy: `${fieldName(failed)}: ${failed.error}`,
  };
  const unwritten = run.report === "failed" && {
    message: "The report could not be written.",
    remedy: run.report_error,
  };
  return [unanalysed, unwritten].map((problem) => problem && notice("bad", problem, retry()));
}
