// The frame: which page is shown, and when it looks again.

import { call, urlOf } from "./api.js";
import { board } from "./board.js";
import { counted, dollars, fill, h, problem } from "./dom.js";
import { graph } from "./graph.js";
import { inbox } from "./inbox.js";
import { task } from "./task.js";
import { timeline } from "./timeline.js";

// Each takes `refresh` and its argument, and returns its node and a function that brings that up to date.
const PAGES = { inbox, board, graph, timeline, task };
const PAUSE_MILLIS = 200;
const ACTIVITY_MILLIS = 1500;

const [main, standing, waiting] = ["main", "#standing", "#waiting"].map((it) => document.querySelector(it));
const trouble = h("div");
let page, running, isStale, isBusy, isConnected = true;

/** However many events come, one update runs at a time. */
async function refresh() {
  isStale = true;
  if (isBusy) return;
  isBusy = true;
  while (isStale) {
    isStale = false;
    try {
      const summary = await call("status");
      showStanding(summary);
      await page.update(summary);
      fill(trouble);
    } catch (error) {
      fill(trouble, problem(error));
    }
    if (isStale) await new Promise((resume) => setTimeout(resume, PAUSE_MILLIS));
  }
  isBusy = false;
}

function showStanding({ state, run, counts, attention }) {
  running = state === "running";
  const needed = Math.max(attention.length, counts.devreview + counts.blocked);
  Object.assign(waiting, { textContent: needed, hidden: needed === 0 });
  const words = run && [`Run ${run.number} ${running ? `with ${counted(run.workers, "worker")}` : run.end.cause}`, `${run.merged} merged`, dollars(run.usage)];
  if (isConnected) fill(standing, h(running ? "span.dot.live" : "span.dot"), words ? words.filter(Boolean).join(" · ") : "No run yet");
}

function route() {
  const [, name, argument] = location.hash.split("/");
  const known = Object.hasOwn(PAGES, name) ? name : "inbox";
  page = PAGES[known](refresh, argument);
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#/${known}` ? "page" : null;
  fill(main, trouble, page.node).focus();
  scrollTo(0, 0);
  refresh();
}

function onKey(event) {
  if (event.key === "Escape") return main.focus();
  if (event.target.matches("input, textarea") || event.ctrlKey || event.metaKey || event.altKey) return;
  const cards = [...main.querySelectorAll("[data-stop]")];
  const step = { j: 1, k: -1 }[event.key];
  if (step) cards[Math.max(0, cards.findIndex((card) => card.contains(document.activeElement)) + step)]?.focus();
  else if (event.key === "/") main.querySelector("[type=search]")?.focus();
  else if (/^[1-4]$/.test(event.key)) document.querySelectorAll("nav a")[event.key - 1].click();
  else return;
  event.preventDefault();
}

function setTheme(theme) {
  document.documentElement.style.colorScheme = theme;
  localStorage.theme = theme;
}

document.querySelector("#theme").addEventListener("click", () => {
  const isDark = localStorage.theme ? localStorage.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  setTheme(isDark ? "light" : "dark");
});
if (localStorage.theme) setTheme(localStorage.theme);

const news = new EventSource(urlOf("events"));
news.addEventListener("message", () => {
  isConnected = true;
  refresh();
});
news.addEventListener("error", () => {
  isConnected = false;
  fill(standing, h("span.dot.lost"), news.readyState === EventSource.CLOSED ? "Open the new URL of devrag ui" : "Reconnecting…");
});
// What an agent is doing is no event.
setInterval(() => running && !document.hidden && refresh(), ACTIVITY_MILLIS);
addEventListener("hashchange", route);
addEventListener("keydown", onKey);
route();
