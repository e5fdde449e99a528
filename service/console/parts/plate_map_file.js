// Has the daemon read a plate map, so that the console shows what a run would use.

import { post } from "../core/api.js";
import { h } from "../core/dom.js";
import { dose, sentence } from "../core/words.js";

export const PLATE_MAP_TYPES = ".csv,.tsv,.txt,.xlsx";

export const readPlateMap = (file, chip) =>
  post("/plate-maps/read", file, { query: { filename: file.name, chip } });

export const mappedWell = (well, entry) => [
  h(
    "span.well-head",
    h("b", well),
    entry && entry.role !== "treated" && h("em", sentence(entry.role)),
  ),
  entry && [h("small", { title: entry.compound }, entry.compound), h("span", dose(entry))],
];
