// The frame: which screen is shown, and when it looks again.

import { action, problem } from "./actions.js";
import { Refusal, command, read } from "./api.js";
import { element, fill, h, region } from "./dom.js";
import { board } from "./screens/board.js";
import { editor } from "./screens/editor.js";
import { graph } from "./screens/graph.js";
import { inbox } from "./screens/inbox.js";
import { report } from "./screens/report.js";
import { task } from "./screens/task.js";
import { timeline } from "./screens/timeline.js";
import { dollars, dotted, standingOf } from "./words.js";

/** @type {Record<string, (id: string) => import("./dom.js").View>} */
const SCREENS = { inbox, board, graph, timeline, report, task, new: editor, edit: editor };
const LOOK_MILLIS = 1000;

const [main, waiting, links] = [element("main"), element("#waiting"), [...document.querySelectorAll("nav a")]];
const [trouble, standing] = [region(), region("span")];
let screen = inbox(), isStale = false, isBusy = false;
/** A person has opened a screen, so the daemon may be started for it. */
let isAsked = false;

/** However often it is called, one update runs at a time. */
async function look() {
  isStale = true;
  if (isBusy) return;
  isBusy = true;
  while (isStale) {
    const ask = isAsked ? command : read;
    isStale = isAsked = false;
    try {
      const summary = await ask("status", {});
      showStanding(summary);
      await screen.update(summary);
      trouble.show(null, () => null);
    } catch (error) {
      showTrouble(error);
    }
  }
  isBusy = false;
}

/** @param {Api.Summary} summary */
function showStanding({ run, counts, attention }) {
  const needed = Math.max(attention.length, counts.devreview + counts.blocked);
  Object.assign(waiting, { textContent: needed, hidden: needed === 0 });
  const words = run
    ? dotted(`Run ${run.number} ${standingOf(run)}`, `${run.merged} merged`, dollars(run.usage))
    : dotted("No run yet", counts.done > 0 && `${counts.done.toLocaleString()} done`);
  standing.show(words, () => [h(run && !run.end ? "span.dot.live" : "span.dot"), words]);
}

/** @param {unknown} error */
function showTrouble(error) {
  const isStopped = error instanceof Refusal && error.type === "DaemonUnavailableError";
  if (isStopped || !(error instanceof Refusal)) standing.show(null, () => [h("span.dot.lost"), "Not connected"]);
  const start = () => h("p", action("Start the daemon", {}, async () => void (await command("status", {}))));
  trouble.show(String(error), () => h("div.narrow", { role: "alert" }, problem(error), isStopped && start()));
}

function route() {
  const [, name, id] = location.hash.split("?")[0].split("/");
  const known = Object.hasOwn(SCREENS, name) ? name : "inbox";
  screen = SCREENS[known](id);
  for (const link of links) link.ariaCurrent = link.getAttribute("href") === `#/${known}` ? "page" : null;
  fill(main, trouble.node, screen.node).focus();
  scrollTo(0, 0);
  isAsked = true;
  look();
}

function startSearch() {
  if (!main.querySelector("[type=search]")) {
    history.pushState(null, "", "#/board");
    route();
  }
  element("[type=search]").focus();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.key === "Escape") return main.focus({ preventScroll: true });
  const isTyping = event.target instanceof Element && event.target.matches("input, textarea, select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const cards = /** @type {HTMLElement[]} */ ([...main.querySelectorAll("[data-stop]")]);
  const step = { j: 1, k: -1 }[event.key];
  if (step) cards[Math.max(0, cards.findIndex((card) => card.contains(document.activeElement)) + step)]?.focus();
  else if (event.key === "/") startSearch();
  else if (event.key === "n") location.hash = "#/new";
  else if (links[Number(event.key) - 1]) location.hash = links[Number(event.key) - 1].getAttribute("href") ?? "";
  else return;
  event.preventDefault();
}

/** @param {string} theme */
function setTheme(theme) {
  document.documentElement.style.colorScheme = theme;
  localStorage.theme = theme;
}

element("#theme").addEventListener("click", () => {
  const isDark = localStorage.theme ? localStorage.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  setTheme(isDark ? "light" : "dark");
});
if (localStorage.theme) setTheme(localStorage.theme);

element("#standing").append(standing.node);
setInterval(() => document.hidden || isBusy || look(), LOOK_MILLIS);
document.addEventListener("visibilitychange", look);
addEventListener("stale", look);
addEventListener("hashchange", route);
addEventListener("keydown", onKey);
route();
