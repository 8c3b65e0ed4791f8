// What has merged, what it cost over time, and what needs you.

import { cached, read, refresh } from "../api.js";
import { h, region, section, table } from "../dom.js";
import { kept } from "../drafts.js";
import { clock, counted, dollars, dotted, excerpt, short, taskLink } from "../words.js";

const PERIODS = { "": "Since the latest run began", "12h": "The last 12 hours", "7d": "The last 7 days", "30d": "The last 30 days" };

/** @param {Api.Spent[]} spending at least one @param {string | null | undefined} since */
function chart(spending, since) {
  const last = spending[spending.length - 1];
  const from = Date.parse(since ?? spending[0].time);
  // A little room on the right, so that the last step shows.
  const span = Math.max(1, Date.parse(last.time) - from) * 1.02;
  const steps = spending.map(({ time, cost_usd }) => `H${(100 * (Date.parse(time) - from)) / span}V${100 - (98 * cost_usd) / (last.cost_usd || 1)}`);
  const outline = `M0 100${steps.join("")}H100`;
  return h("figure.card.chart", { role: "img", "aria-label": `The cost rises to ${dollars(last)}` },
    h("div.dim.spread", dollars(last)),
    h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, h("path.area", { d: `${outline}V100Z` }), h("path.line", { d: outline })),
    h("div.dim.spread", h("span", clock(from)), h("span", clock(last.time))));
}

/** @param {Api.MergedTask} task */
function merged({ id, title, commit, verified, reverted, summary, attempts, usage, accepted }) {
  const findings = accepted.map(({ finding, actor, reason }) => h("div.finding.flag.text", finding, h("div.dim", `Accepted by ${actor}: ${reason}`)));
  const facts = dotted(short(commit), attempts > 0 && counted(attempts, "attempt"), dollars(usage));
  return [taskLink(id), [title, reverted && h("span.bad", " reverted"), !verified && h("span.warn", " unverified"), h("div.dim.text", summary), findings], facts];
}

/** @param {Api.Reported} reported */
function draw({ since, merged: landed, attention, usage, spending = [], counts }) {
  const tokens = usage.input_tokens + usage.output_tokens;
  const figures = {
    Merged: landed.length, "Need you": Math.max(attention.length, counts.devreview + counts.blocked), "To do": counts.todo,
    Cost: dollars(usage) || "not reported", Tokens: tokens || "not reported",
  };
  const waiting = attention.map(({ task, title, reason }) => [task ? taskLink(task) : "Run", [title, h("div.dim", excerpt(reason))]]);
  return [
    h("dl.figures", Object.entries(figures).map(([name, value]) => h("div", h("dt", name), h("dd", value.toLocaleString())))),
    spending.length > 0 && section("Cost over time", chart(spending, since)),
    section("Merged", landed.length > 0 ? table(landed.map(merged), 1) : h("p.dim", "Nothing has merged in this time.")),
    waiting.length > 0 && section("Needs you", table(waiting, 1)),
  ];
}

/** @returns {import("../dom.js").View} */
export function report() {
  const options = Object.entries(PERIODS).map(([value, name]) => h("option", { value }, name));
  const [period, body] = [kept("report period", h("select", { "aria-label": "Period", oninput: refresh }, options)), region()];
  const reported = cached(() => read("report", { since: period.value || null }));
  /** @param {Api.Summary} summary */
  async function update({ seq }) {
    const found = await reported(seq, period.value);
    body.show(found, () => draw(found));
  }
  return { node: h("div.narrow", h("div.heading", h("h1", "Report"), period), body.node), update };
}
