// The latest run, with a lane for each worker and one for the merge queue.

import { call } from "./api.js";
import { clock, duration, empty, h, region } from "./dom.js";

const MOST_BARS = 600;
const TICKS = 6;
const KINDS = { work: "Agent at work", tests: "Gates", review: "Review", merge: "Merge", failed: "Failed or sent back" };
const SETBACKS = ["failed", "timed_out", "stalled", "denied", "rework"];

/** Turns events into bars. A task has at most one that is open. */
class Track {
  bars = [];
  open = new Map();

  constructor(seq) {
    this.first = seq;
    this.seen = seq - 1;
  }

  begin({ task, time }, lane, kind) {
    const bar = { task, lane, kind, from: Date.parse(time) };
    this.bars.push(bar);
    this.open.set(task, bar);
  }

  end({ task, time }, failed) {
    const bar = this.open.get(task);
    this.open.delete(task);
    return bar && Object.assign(bar, { to: Date.parse(time), failed });
  }

  add(event) {
    this.seen = event.seq;
    switch (event.type) {
      case "attempt_started": return this.begin(event, event.slot, event.phase === "review" ? "review" : "work");
      case "attempt_finished": {
        const bar = this.end(event, SETBACKS.includes(event.outcome));
        return bar?.kind === "work" && event.outcome === "done" && this.begin(event, bar.lane, "tests");
      }
      case "gates_judged": return this.end(event, event.evidence.verdict === "fail");
      case "merge_started": return this.begin(event, Infinity, "merge");
      case "merge_finished": return this.end(event, false);
      case "merge_failed": case "attempt_failed": return this.end(event, true);
      case "task_transitioned": return this.open.get(event.task)?.kind === "tests" && this.end(event, false);
    }
  }
}

export function timeline() {
  const canvas = h("div");
  const show = region(canvas);
  let track;

  async function update({ run, seq, state }) {
    if (!run) return show(null, () => empty("No run yet", "Each worker gets a lane here.", "devrag run --workers 3"));
    if (track?.first !== run.seq) track = new Track(run.seq);
    while (track.seen < seq) {
      const { events } = await call("events", { since: track.seen });
      if (events.length === 0) break;
      events.forEach((event) => track.add(event));
    }
    show([track.seen, state === "running" && Date.now()], () => draw(run, track.bars));
  }
  return { node: h("div", h("h1", "Timeline"), canvas), update };
}

function draw(run, all) {
  const bars = all.slice(-MOST_BARS).map((bar) => ({ to: Date.now(), ...bar }));
  if (bars.length === 0) return empty(`Run ${run.number} has started no agent`, "Its work appears here as it happens.");
  const from = bars[0].from;
  const span = Math.max(1000, ...bars.map((bar) => bar.to - from));
  const percent = (millis) => `${(100 * millis) / span}%`;
  const block = (bar) => {
    const label = `${bar.task}: ${KINDS[bar.kind].toLowerCase()}, ${duration(bar.to - bar.from)}${bar.failed ? ", failed" : ""}`;
    const style = { left: percent(bar.from - from), width: percent(bar.to - bar.from) };
    return h(`a.bar.${bar.failed ? "failed" : bar.kind}`, { href: `#/task/${bar.task}`, title: label, "aria-label": label, "data-stop": true, style }, h("span", bar.task));
  };
  const lanes = [...Map.groupBy(bars, (bar) => bar.lane)].sort(([a], [b]) => a - b);
  const ticks = Array.from({ length: TICKS }, (_, at) => h("span", duration((span * at) / TICKS)));
  return [
    h("p.dim", `Run ${run.number}, from ${clock(from)}.`, all.length > bars.length && ` These are its last ${bars.length} steps.`),
    h("div.card.lanes",
      lanes.map(([lane, own]) => [h("div.dim", lane === Infinity ? "Merges" : `Worker ${lane}`), h("div.lane", own.map(block))]),
      h("div"), h("div.ticks.dim", ticks)),
    h("p.legend.dim", Object.entries(KINDS).map(([kind, name]) => h("span", h(`span.dot.${kind}`), name))),
  ];
}
