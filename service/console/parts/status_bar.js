// What stands above every page: the rig's state, who is here, and whether the data is fresh.

import { get, runPath } from "../core/api.js";
import { update } from "../core/dom.js";
import { stalestPoll } from "../core/scope.js";
import { mayChange, person } from "../core/session.js";
import { STATES, clock } from "../core/words.js";
import { pill } from "./controls.js";
import { askForName } from "./identity.js";
import { notice } from "./messages.js";

/** The latest of /health, for pages to read. "rig-changed" is sent when it changes. */
export const rig = { takenBy: null, problem: null };

async function askRig() {
  try {
    const health = await get("/health");
    const run = health.rig_taken_by && (await get(runPath(health.rig_taken_by)));
    return { takenBy: health.rig_taken_by, problem: null, name: health.rig, state: run?.state };
  } catch (error) {
    if (error.status !== 503) throw error;
    return { problem: { message: error.message, remedy: error.remedy } };
  }
}

function rigPill(isOffline) {
  if (isOffline) return pill("Offline", "bad");
  if (rig.problem) return pill("Rig not ready", "bad");
  if (rig.takenBy) return pill(`${rig.name}: ${STATES[rig.state][0]}`, STATES[rig.state][1]);
  return rig.name && pill(`${rig.name}: Idle`);
}

function staleNotice({ answeredAt, problem }) {
  return notice("warning", {
    message: `Stale: what you see is from ${clock(answeredAt)}.`,
    remedy: `${problem?.message ?? "The daemon is slow to answer."} The console keeps trying.`,
  });
}

export function runStatusBar(scope) {
  const [banner, rigState, who] = ["banner", "rig-state", "person"].map((id) =>
    document.getElementById(id),
  );
  const show = () => {
    const stale = stalestPoll();
    const isOffline = stale?.problem?.code === "no_answer";
    document.body.classList.toggle("stale", Boolean(stale));
    update(banner, [stale?.answeredAt, stale?.problem?.code, rig.problem], () =>
      stale ? staleNotice(stale) : rig.problem && notice("bad", rig.problem),
    );
    update(rigState, [rig, isOffline], () => rigPill(isOffline));
    update(who, person(), () => `${person() || "Your name"}${mayChange() ? "" : " (viewer)"}`);
  };
  scope.every(1500, async () => {
    const before = JSON.stringify(rig);
    Object.assign(rig, await askRig());
    if (JSON.stringify(rig) !== before) dispatchEvent(new Event("rig-changed"));
    show();
  });
  const timer = setInterval(show, 500);
  scope.onEnd(() => {
    clearInterval(timer);
    document.body.classList.remove("stale");
    for (const element of [banner, rigState, who]) element.hidden = true;
  });
  rigState.href = "#/watch";
  who.hidden = false;
  scope.listen(who, "click", askForName);
  show();
}
