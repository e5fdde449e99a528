// Shows a run's faults, each once, although the gasket and every retry report them anew.

import { h } from "../../core/dom.js";
import { clock, fieldName } from "../../core/words.js";
import { card } from "../../parts/controls.js";
import { faultCode, notice } from "../../parts/messages.js";
import { rig } from "../../parts/status_bar.js";

const SAME_INCIDENT_MS = 30_000;
const LEAK_CODES = ["leak", "pressure_low", "hold_lost"];

const isOfLeak = ({ code }) => LEAK_CODES.includes(code);

/** Returns what stopped the run and the gasket's warning, as one notice if they are one fault. */
export function causeNotices({ cause, pressure }) {
  const isInTopBanner = pressure?.warning && rig.problem?.message.includes(pressure.warning);
  const warning = !isInTopBanner && pressure?.warning;
  if (cause && warning && isOfLeak(cause)) return notice("bad", { ...cause, message: warning });
  return [cause && notice("bad", cause), warning && notice("warning", { message: warning })];
}

function incidents(faults) {
  const groups = [];
  for (const fault of faults) {
    const last = groups.at(-1)?.at(-1);
    const isSoon = last && new Date(fault.time) - new Date(last.time) < SAME_INCIDENT_MS;
    const isSame = last && (fault.message === last.message || [fault, last].every(isOfLeak));
    if (isSoon && isSame) groups.at(-1).push(fault);
    else groups.push([fault]);
  }
  return groups;
}

function line(incident) {
  const [first] = incident;
  const holdLost = incident.slice(1).find(({ code }) => code === "hold_lost");
  const repeats = incident.length > 1 && !isOfLeak(first) && ` (${incident.length} times)`;
  return h("li", h("time", clock(first.time)), [
    h("div", [
      first.well && h("b", `${fieldName(first)}: `),
      [first.message, holdLost && ` ${holdLost.message}`, repeats],
      h("small", incident.find(({ remedy }) => remedy)?.remedy),
      faultCode(first.code),
    ]),
  ]);
}

export const faultList = ({ faults }) =>
  faults.length > 0 && card("Faults", h("ul.faults", incidents(faults).map(line).reverse()));
