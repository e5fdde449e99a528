// Shows a well's worms, each of which can be excluded, restored, accepted or corrected.

import { get, post, trapPath, url, wellPath } from "../../core/api.js";
import { fill, h, update } from "../../core/dom.js";
import { measure, sentence, trapName } from "../../core/words.js";
import { action, card, choice, link, pill, row } from "../../parts/controls.js";
import { emptyState } from "../../parts/messages.js";
import { askReason } from "../../parts/reason.js";
import { trapAddress } from "../label/queue.js";

const REASONS = {
  exclude: ["Two worms", "Damaged", "Wrong outline", "Out of focus"],
  restore: ["Excluded by mistake"],
  accept: ["The outline is right"],
};
const FATES = {
  partial: ["Partial", "plain"],
  empty: ["Empty", "plain"],
  fenced_out: ["Outlier, left out", "warning"],
  flagged: ["Size in doubt", "warning"],
  excluded: ["Excluded", "bad"],
  unmeasurable: ["Not measurable", "bad"],
};

const flagsOf = (worm) => (worm.flags ? worm.flags.split(";") : []);
const byValue = (sign) => (column) => (a, b) =>
  (a[column] === null) - (b[column] === null) || sign * (a[column] - b[column]);
const ORDERS = {
  Position: () => () => 0,
  Highest: byValue(-1),
  Lowest: byValue(1),
  Flagged: () => (a, b) => flagsOf(b).length - flagsOf(a).length,
};

function changeButton(id, worm, change, onChanged, attributes) {
  const askWhy = () =>
    askReason({
      title: `${sentence(change)} ${trapName(worm)}`,
      confirm: sentence(change),
      common: REASONS[change],
      send: (reason) => post(`${trapPath(id, worm)}/${change}`, { reason }),
    });
  return action(sentence(change), () => askWhy().then(onChanged), attributes);
}

function pictures(id, worm, channels) {
  const version = [worm.class, worm.area_um2, worm.confidence].join();
  const picture = ({ name, label }) => {
    const src = url(`${trapPath(id, worm)}/thumbnail`, { channel: name, version });
    return h("img", { src, alt: label, title: label, loading: "lazy" });
  };
  return h("div.worm-pictures", channels.map(picture));
}

function wormRow(id, worm, { channels, endpoint, isWellExcluded }, onChanged) {
  const isInDoubt = worm.withheld.length > 0 && !worm.excluded_by;
  const value = worm[endpoint.column];
  return h("li.worm", { class: worm.fate, "aria-label": trapName(worm) }, [
    h("div.worm-facts", [
      h("span.quiet", `Field ${worm.field}, trap ${worm.trap}`),
      value !== null && h("b.value", { title: endpoint.label }, measure(value, endpoint)),
      worm.stage && h("span.quiet", worm.stage),
      FATES[worm.fate] && pill(...FATES[worm.fate]),
      worm.fenced_by && h("span", worm.fenced_by),
      flagsOf(worm).map((flag) => pill(sentence(flag), flag === "corrected" ? "busy" : "warning")),
      worm.excluded_by && h("span", `${worm.exclusion_reason} (${worm.excluded_by})`),
      worm.accepted_by && h("span", `Accepted by ${worm.accepted_by}`),
      isInDoubt && h("span", `Left out of ${worm.withheld.join(" and ").toLowerCase()}`),
    ]),
    worm.class && [
      pictures(id, worm, channels),
      row(
        link("Correct", trapAddress(id, worm)),
        changeButton(id, worm, worm.excluded_by ? "restore" : "exclude", onChanged, {
          disabled: worm.fate === "empty" || isWellExcluded,
        }),
        isInDoubt && changeButton(id, worm, "accept", onChanged),
      ),
    ],
  ]);
}

/** `chooser` is the control that picks the endpoint which `show` is then given. */
export function gallery(id, plan, chooser, onChanged) {
  const list = h("ul.worms", h("li.vacant.waiting", "Loading…"));
  const channels = plan.channels.filter((each, index) => index === 0 || each.fluorescent);
  let [worms, rows, order, readAt, view] = [null, new Map(), "Position", null, null];

  function draw() {
    if (!worms || !view?.endpoint) return;
    const newRow = (worm) => wormRow(id, worm, view, onChanged);
    // A row that has not changed is kept, with the pictures that it has loaded.
    const sorted = worms.toSorted(ORDERS[order](view.endpoint.column));
    const keyed = sorted.map((worm) => [JSON.stringify([worm, view]), worm]);
    rows = new Map(keyed.map(([key, worm]) => [key, rows.get(key) ?? newRow(worm)]));
    update(list, [...rows.keys()], () =>
      rows.size
        ? [...rows.values()]
        : h("li", emptyState("No field of this well has been analysed")),
    );
  }

  const options = Object.keys(ORDERS).map((name) => [name, name]);
  const sorter = choice("Order", options, order, (chosen) => {
    order = chosen;
    draw();
  });
  const heading = h("span");
  const names = channels.map(({ label }) => label).join(", ");
  const legend =
    channels.length > 1 &&
    h("small", `From the top: ${names}. Fluorescence has one scale of brightness within a well.`);
  return {
    element: card(["Worms", heading, row(chooser, sorter)], legend, list),
    show(endpoint, isWellExcluded) {
      view = { channels, endpoint, isWellExcluded };
      draw();
    },
    async read(well, stamp) {
      if (readAt === `${well} ${stamp}`) return;
      worms = await get(`${wellPath(id, well)}/worms`);
      readAt = `${well} ${stamp}`;
      fill(heading, pill(well));
    },
  };
}
