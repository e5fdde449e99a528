// Shows the wells to image, with the plate map laid over them as the daemon read it.

import { h, update } from "../../core/dom.js";
import { count } from "../../core/words.js";
import { button, card, fileButton, row } from "../../parts/controls.js";
import { notice } from "../../parts/messages.js";
import { byWell, plate, wellsOf } from "../../parts/plate.js";
import { PLATE_MAP_TYPES, mappedWell, readPlateMap } from "../../parts/plate_map_file.js";

export function wellsCard(draft, rig, change) {
  const [grid, source, failure] = [h("div"), h("div.drop"), h("div")];

  async function read(file) {
    try {
      const entries = await readPlateMap(file, draft.chip);
      const wells = entries.map((entry) => entry.well);
      change({ plate_map: entries, file: file.name, wells, refusal: null });
    } catch ({ message, remedy, code }) {
      // An earlier file's doses must not pass for this one's.
      change({ plate_map: null, file: file.name, refusal: { message, remedy, code } });
    }
  }

  function cell(well, entry) {
    const isChosen = draft.wells.includes(well);
    const toggle = () => {
      change({ wells: isChosen ? draft.wells.filter((w) => w !== well) : [...draft.wells, well] });
      grid.querySelector(`[data-well=${well}]`).focus();
    };
    const attributes = { type: "button", onclick: toggle, "aria-pressed": isChosen };
    return h("button.well.pick", { ...attributes, "data-well": well }, mappedWell(well, entry));
  }

  function show() {
    const entries = byWell(draft.plate_map);
    update(grid, [draft.chip, draft.wells, draft.plate_map], () =>
      plate(rig.chips[draft.chip], (well) => cell(well, entries.get(well))),
    );
    const goWithout = () => button("Go on without a map", () => change({ refusal: null }));
    update(
      failure,
      draft.refusal,
      () => draft.refusal && notice("bad", draft.refusal, goWithout()),
    );
    update(source, [draft.plate_map, draft.file], () => [
      draft.plate_map
        ? h("p", h("b", draft.file), `: ${count(entries.size, "well")}, read as shown below.`)
        : h("p", "Drop a plate map here (CSV or Excel). It can also be added later."),
      draft.plate_map && button("Remove", () => change({ plate_map: null })),
      fileButton("Choose a file", PLATE_MAP_TYPES, read),
    ]);
  }

  const shortcuts = row(
    button("All", () => change({ wells: wellsOf(rig.chips[draft.chip]) })),
    button("None", () => change({ wells: [] })),
  );
  const element = card(["Wells and plate map", shortcuts], source, failure, grid);
  element.addEventListener("dragover", () => source.classList.add("over"));
  element.addEventListener("dragleave", () => source.classList.remove("over"));
  element.addEventListener("drop", ({ dataTransfer }) => {
    source.classList.remove("over");
    if (dataTransfer.files.length) read(dataTransfer.files[0]);
  });
  return { element, show };
}
