// A chip's wells, laid out as they lie.

import { h } from "../core/dom.js";

export function wellsOf(chip) {
  const name = (index) =>
    String.fromCharCode(65 + Math.floor(index / chip.columns)) + ((index % chip.columns) + 1);
  return Array.from({ length: chip.rows * chip.columns }, (_, index) => name(index));
}

export function plate(chip, makeCell) {
  const style = { gridTemplateColumns: `repeat(${chip.columns}, minmax(0, 1fr))` };
  return h("div.plate", { style }, wellsOf(chip).map(makeCell));
}

export const byWell = (entries) => new Map((entries ?? []).map((entry) => [entry.well, entry]));

export const unusedWell = (well) => h("div.well.unused", h("b", well));
