// Moving through a trap's slices, time points and channels.

import { fill, h } from "../../core/dom.js";
import { button, choice } from "../../parts/controls.js";
import { notice } from "../../parts/messages.js";
import { Slices } from "./slices.js";

export function sliceViewer(scope, path, trap, stage) {
  const slices = new Slices(path, trap);
  const counts = { z: trap.slices, t: trap.time_points };
  const at = { channel: "brightfield", z: trap.focus_z ?? 0, t: trap.time_points - 1 };
  const failure = h("div");
  const axes = { z: slider("z", "Slice"), t: slider("t", "Time") };

  async function go(changes) {
    const wanted = JSON.stringify(Object.assign(at, changes));
    const isStillWanted = () => wanted === JSON.stringify(at) && !scope.ended;
    Object.values(axes).forEach((axis) => axis.show());
    const picture = await slices.picture(at).catch((error) => {
      if (isStillWanted())
        fill(
          failure,
          notice(
            "bad",
            error,
            button("Try again", () => go({})),
          ),
        );
      return null;
    });
    if (!isStillWanted()) return;
    if (picture) fill(failure);
    Object.assign(stage, { picture, z: at.z }).draw();
    stage.canvas.dataset.showing = picture ? `${at.channel} z${at.z} t${at.t}` : "";
  }

  const step = (axis, by) => go({ [axis]: Math.min(Math.max(at[axis] + by, 0), counts[axis] - 1) });

  function slider(axis, name) {
    const oninput = (event) => go({ [axis]: event.target.valueAsNumber });
    const input = h("input", { type: "range", max: counts[axis] - 1, oninput, "aria-label": name });
    const reading = h("span");
    const stepper = (label, by, way) =>
      button(label, () => void step(axis, by), { "aria-label": `${way} ${name.toLowerCase()}` });
    const element = h("div.slider", { hidden: counts[axis] < 2 }, [
      reading,
      stepper("−", -1, "Previous"),
      input,
      stepper("+", 1, "Next"),
    ]);
    const show = () => {
      input.value = at[axis];
      reading.textContent = `${name} ${at[axis] + 1}/${counts[axis]}`;
    };
    return { element, show };
  }

  const options = [
    ["brightfield", "Brightfield"],
    ["gfp", "GFP"],
  ];
  const channels = choice("Channel", options, at.channel, (channel) => go({ channel }));
  const swapChannel = () => {
    if (trap.has_gfp) go({ channel: at.channel === "gfp" ? "brightfield" : "gfp" });
    channels.show(at.channel);
  };
  scope.onEnd(() => slices.close());
  go({});
  return {
    failure,
    step,
    swapChannel,
    controls: [axes.z.element, axes.t.element, trap.has_gfp && channels],
  };
}
