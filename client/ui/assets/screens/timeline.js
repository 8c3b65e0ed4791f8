// The latest run, with a lane for each worker and lanes for the merge queue.

import { read } from "../api.js";
import { empty, h, region } from "../dom.js";
import { clock, duration } from "../words.js";

/** @typedef {keyof typeof KINDS} Kind */
/** @typedef {{task: string, lane: number, kind: Kind, from: number, to?: number, ending?: Kind}} Bar */

const MOST_BARS = 600;
const TICKS = 4;
/** Above any worker's number. */
const FIRST_MERGE_LANE = 1_000_000;
const KINDS = { work: "Agent at work", tests: "Gates", review: "Review", merge: "Merge", failed: "Failed or sent back", interrupted: "Interrupted" };
/** @type {Partial<Record<Api.AttemptEnd | Api.MergeFailure, Kind>>} */
const ENDINGS = {
  failed: "failed", timed_out: "failed", stalled: "failed", denied: "failed", rework: "failed", conflict: "failed", rejected: "failed",
  interrupted: "interrupted", limit: "interrupted", waiting: "interrupted", unsettled: "interrupted",
};

/** Turns events into bars. A task has at most one that is open. */
class Track {
  /** @type {Bar[]} */
  bars = [];
  /** @type {Map<string, Bar>} */
  open = new Map();

  /** @param {number} seq the run's first */
  constructor(seq) {
    this.first = seq;
    this.seen = seq - 1;
  }

  /** @param {Api.Event} event */
  add(event) {
    this.seen = event.seq;
    const [task, time] = [event.task ?? "", Date.parse(event.time)];
    const bar = this.open.get(task);
    switch (event.type) {
      case "attempt_started": return this.begin({ task, from: time, lane: event.slot, kind: event.phase === "review" ? "review" : "work" });
      case "attempt_finished":
        this.end(bar, time, ENDINGS[event.outcome]);
        if (bar?.kind === "work" && event.outcome === "done") this.begin({ task, from: time, lane: bar.lane, kind: "tests" });
        return;
      case "gates_judged": return this.end(bar?.kind === "tests" ? bar : undefined, time, event.evidence.verdict === "fail" ? "failed" : undefined);
      case "merge_started": case "revert_started": return this.begin({ task, from: time, lane: this.freeMergeLane(), kind: "merge" });
      case "merge_finished": case "revert_finished": case "request_published": return this.end(bar, time);
      case "merge_failed": return this.end(bar, time, ENDINGS[event.cause]);
      case "attempt_failed": return this.end(bar, time, "failed");
      case "task_transitioned": return this.end(bar?.kind === "tests" ? bar : undefined, time);
      case "run_finished": return this.open.forEach((left) => left.kind === "merge" || this.end(left, time, "interrupted"));
    }
  }

  /** @param {Bar} bar */
  begin(bar) {
    this.end(this.open.get(bar.task), bar.from);
    this.bars.push(bar);
    this.open.set(bar.task, bar);
  }

  /** @param {Bar | undefined} bar @param {number} to @param {Kind} [ending] */
  end(bar, to, ending) {
    if (bar) this.open.delete(Object.assign(bar, { to, ending }).task);
  }

  freeMergeLane() {
    const taken = new Set([...this.open.values()].map((bar) => bar.lane));
    let lane = FIRST_MERGE_LANE;
    while (taken.has(lane)) lane++;
    return lane;
  }
}

/** @returns {import("../dom.js").View} */
export function timeline() {
  const canvas = region();
  let track = new Track(0);

  /** @param {Api.Summary} summary */
  async function update({ run, seq }) {
    if (!run) return void canvas.show(null, () => empty("No run yet", "Each worker gets a lane here."));
    if (track.first !== run.seq) track = new Track(run.seq);
    while (track.seen < seq) {
      const { events } = await read("events", { since: track.seen });
      if (events.length === 0) break;
      events.forEach((event) => track.add(event));
    }
    canvas.show([track.seen, track.open.size > 0 && Date.now()], () => draw(run, track.bars));
  }
  return { node: h("div", h("h1", "Timeline"), canvas.node), update };
}

/** @param {Api.Run} run @param {Bar[]} all */
function draw(run, all) {
  const bars = all.slice(-MOST_BARS).map((bar) => ({ ...bar, to: bar.to ?? Date.now() }));
  if (bars.length === 0) return empty(`Run ${run.number} has started no agent`, "Its work appears here as it happens.");
  const from = bars[0].from;
  const span = Math.max(1000, ...bars.map((bar) => bar.to - from));
  const percent = (/** @type {number} */ millis) => `${(100 * millis) / span}%`;
  /** @param {Bar & {to: number}} bar */
  function block(bar) {
    const label = `${bar.task}: ${KINDS[bar.kind].toLowerCase()}, ${duration(bar.to - bar.from)}${bar.ending ? `, ${bar.ending}` : ""}`;
    const style = { left: percent(bar.from - from), width: percent(bar.to - bar.from) };
    return h(`a.bar.${bar.ending ?? bar.kind}`, { href: `#/task/${bar.task}`, title: label, "aria-label": label, "data-stop": true, style }, h("span", bar.task));
  }
  const lanes = [...Map.groupBy(bars, (bar) => bar.lane)].sort(([a], [b]) => a - b);
  const nameOf = (/** @type {number} */ lane) => (lane < FIRST_MERGE_LANE ? `Worker ${lane}` : lane === FIRST_MERGE_LANE && "Merges");
  const ticks = Array.from({ length: TICKS }, (_, at) => h("span", duration((span * at) / TICKS)));
  return [
    h("p.dim", `Run ${run.number}, from ${clock(from)}.`, all.length > bars.length && ` These are its last ${bars.length} steps.`),
    h("div.card.lanes", lanes.map(([lane, own]) => [h("div.dim", nameOf(lane)), h("div.lane", own.map(block))]), h("div"), h("div.ticks.dim", ticks)),
    h("p.legend.dim", Object.entries(KINDS).map(([kind, name]) => h("span", h(`span.dot.${kind}`), name))),
  ];
}
