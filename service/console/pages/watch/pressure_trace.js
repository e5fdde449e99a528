// The gasket's pressure since the run began.

import { h, svg } from "../../core/dom.js";
import { chart, roundTicks } from "../../parts/chart.js";

/** A sample holds until the next. A reading that is missing leaves a gap. */
function steps(samples, column, toPoint) {
  let isDrawing = false;
  const moves = samples.map((sample) => {
    const [x, y] = toPoint(sample, sample[column] ?? 0);
    const move = sample[column] === null ? "" : isDrawing ? `H${x}V${y}` : `M${x} ${y}`;
    isDrawing = sample[column] !== null;
    return move;
  });
  return moves.join("");
}

export function pressureTrace(samples) {
  if (samples.length < 2) return h("p.placeholder", "No pressure has been recorded.");
  const spanS = samples.at(-1).unix_s - samples[0].unix_s;
  const [unit, unitS] = spanS < 120 ? ["seconds", 1] : ["minutes", 60];
  const elapsed = (sample) => (sample.unix_s - samples[0].unix_s) / unitS;
  const highest = samples.reduce((top, s) => Math.max(top, s.pressure_kpa, s.setpoint_kpa), 1);
  const ticks = roundTicks(0, spanS / unitS);
  const axes = {
    name: "Pressure over time",
    xRange: [0, ticks.at(-1)],
    xTicks: ticks.map((tick) => [tick, tick]),
    xLabel: `${unit} since the start (dashed: the setpoint)`,
    yTicks: roundTicks(0, highest),
    yLabel: "kPa",
  };
  return chart(axes, (at) => {
    const toPoint = (sample, kpa) => at(elapsed(sample), kpa);
    return [
      svg("path.guide", { d: steps(samples, "setpoint_kpa", toPoint) }),
      svg("path.line", { d: steps(samples, "pressure_kpa", toPoint) }),
    ];
  });
}
