// Set-up: a live picture, the stage and the focus, for calibration and for confirming A1.

import { get, post } from "../core/api.js";
import { fill, h, update } from "../core/dom.js";
import { mayChange, recall, remember } from "../core/session.js";
import { number } from "../core/words.js";
import { action, card, choice, figure, link, pageHead, pill, row } from "../parts/controls.js";
import { ask } from "../parts/dialog.js";
import { emptyState, notice, toast } from "../parts/messages.js";
import { wellsOf } from "../parts/plate.js";
import { rig } from "../parts/status_bar.js";

const LIVE_FOR_MS = 120_000; // each picture lights the chip, so a forgotten tab must stop
const FRAME_REST_MS = 250;

function livePicture(scope) {
  const screen = h("div.screen.live", h("p", "The light is off."));
  const picture = h("img", { alt: "Live picture" });
  const [failure, toggle] = [h("div"), h("div")];
  let [channel, liveUntil, isWanted] = ["brightfield", 0, false];

  const poll = scope.every(FRAME_REST_MS, async () => {
    const isLive = Date.now() < liveUntil;
    const setLive = () => {
      liveUntil = isLive ? 0 : Date.now() + LIVE_FOR_MS;
      poll();
    };
    update(toggle, isLive, () =>
      action(isLive ? "Stop" : "Go live", setLive, { class: isLive ? "" : "primary" }),
    );
    if (!isLive && !isWanted) return;
    isWanted = false;
    try {
      const frame = await get("/rig/picture", { channel });
      URL.revokeObjectURL(picture.src);
      picture.src = URL.createObjectURL(frame);
      update(screen, "picture", () => [picture, h("div.crosshair")]);
      fill(failure);
    } catch (error) {
      liveUntil = 0;
      fill(failure, notice("bad", error));
    }
  });

  function refresh() {
    if (Date.now() < liveUntil) liveUntil = Date.now() + LIVE_FOR_MS;
    isWanted = true;
    poll();
  }

  const options = [
    ["brightfield", "Brightfield"],
    ["gfp", "GFP"],
  ];
  const channels = choice("Channel", options, channel, (chosen) => {
    channel = chosen;
    refresh();
  });
  scope.onEnd(() => URL.revokeObjectURL(picture.src));
  return { element: card(["Picture", row(channels, toggle)], failure, screen), refresh };
}

function stageCard(position, onMoved) {
  const readout = h("div.figures.three");
  const steps = { xy: 100, z: 5 };
  const show = (at) =>
    fill(
      readout,
      ["x", "y", "z"].map((a) => figure(a.toUpperCase(), number(at[`${a}_um`], 1))),
    );
  const move = async (path, body) => {
    show(await post(path, body));
    onMoved();
  };
  const jog = (axis, sign) => {
    const step = () => ({ [`d${axis}_um`]: sign * (axis === "z" ? steps.z : steps.xy) });
    const label = `${axis.toUpperCase()} ${sign > 0 ? "+" : "−"}`;
    return action(label, () => move("/rig/jog", step()), {
      style: { gridArea: `${axis}${sign > 0 ? "up" : "down"}` },
    });
  };
  const stepChoice = (name, kind, sizes) => {
    const options = sizes.map((size) => [size, number(size)]);
    return h("div.field", h("span", name), [
      choice(name, options, steps[kind], (size) => (steps[kind] = size)),
    ]);
  };
  show(position);
  return card(
    ["Stage, µm", action("Go to A1", () => move("/rig/go-to-a1"))],
    [
      readout,
      h(
        "div.jog",
        ["x", "y", "z"].map((axis) => [jog(axis, -1), jog(axis, 1)]),
      ),
      stepChoice("XY step", "xy", [10, 100, 1000, 9000]),
      stepChoice("Focus step", "z", [1, 5, 20, 50]),
    ],
  );
}

function calibrationCard(info) {
  const lastWell = wellsOf(info.chips[info.default_chip]).at(-1);
  const [outcome, standing] = [h("div"), h("div")];
  const showStanding = (isCalibrated) =>
    fill(standing, isCalibrated ? pill("Calibrated", "good") : pill("Not calibrated", "warning"));
  const teach = (point, well) =>
    action(`Teach ${well}`, () =>
      ask({
        title: `Is the fiducial of ${well} centred and in focus?`,
        body: h("p", "The stage may move a little. Teaching both wells replaces the calibration."),
        confirm: "Teach",
        onConfirm: async () => {
          fill(outcome, notice("good", await post("/rig/teach", { point })));
          if (point === "last_well") showStanding(true);
        },
      }),
    );
  const confirmA1 = () => {
    remember("start", { ...recall("start"), a1_confirmed: true });
    toast("A1 is confirmed for the next run.");
    location.hash = "#/start";
  };
  showStanding(info.snapshot?.calibrated);
  return h("div.pair", [
    card("Confirm A1", [
      h("p.quiet", "Go to A1, and check that the picture shows that well's fiducial."),
      row(action("This is A1", confirmA1)),
    ]),
    card(
      ["Calibration", standing],
      [
        h("p.quiet", `Centre and focus the fiducial of A1 and teach it, then that of ${lastWell}.`),
        row(teach("a1", "A1"), teach("last_well", lastWell)),
        outcome,
      ],
    ),
  ]);
}

export async function setupPage(scope) {
  const info = await get("/rig");
  const takenBy = info.snapshot?.chip_held_for ?? null;
  scope.listen(window, "rig-changed", () => {
    if (!rig.problem && rig.takenBy !== takenBy) dispatchEvent(new Event("show-page-again"));
  });
  if (takenBy) {
    const why = "The stage and the light belong to the run until its chip is released.";
    return emptyState("Set-up is locked during a run", why, link("Watch the run", "#/watch"));
  }
  if (!mayChange()) return emptyState("Set-up is for operators", "A viewer's token can only look.");
  const position = await get("/rig/position");
  const live = livePicture(scope);
  return [
    pageHead("Set-up"),
    h("div.columns.setup", live.element, stageCard(position, live.refresh)),
    calibrationCard(info),
  ];
}
