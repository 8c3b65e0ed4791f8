// Buttons that change something, and what came of them. That is said at the edge of the window, as the button may be gone by then.

import { Refusal, refresh } from "./api.js";
import { element, h } from "./dom.js";
import { excerpt, taskLink } from "./words.js";

const GOOD_NEWS_MILLIS = 6000;

/** @param {unknown} error */
export function problem(error) {
  const hint = error instanceof Refusal && error.hint;
  return h("div.problem", excerpt(error instanceof Error ? error.message : String(error)), hint && h("div.dim", hint));
}

/** @param {string} tone @param {string | undefined} task @param {import("./dom.js").Child} content */
function notice(tone, task, content) {
  const close = h("button.quiet", { "aria-label": "Dismiss", onclick: () => node.remove() }, "×");
  const node = h(`div.card.notice.${tone}`, { role: tone === "fail" ? "alert" : "status", "data-task": task ?? "" }, task && taskLink(task), h("div", content), close);
  element("#notices").prepend(node);
  element("#notices").scrollTop = 0;
  return node;
}

/**
 * Its form is disabled while it works. An error stays until it is dismissed, or the next try.
 * @param {string} label
 * @param {{task?: string, isPrimary?: boolean}} about
 * @param {() => Promise<string | null | void>} work returns what to tell
 */
export function action(label, { task, isPrimary }, work) {
  async function onclick() {
    const form = button.closest("fieldset") ?? button;
    element("#notices").querySelector(`[data-task="${task ?? ""}"]`)?.remove();
    form.disabled = true;
    try {
      const news = await work();
      const told = news ? notice("pass", task, news) : null;
      setTimeout(() => told?.remove(), GOOD_NEWS_MILLIS);
    } catch (error) {
      notice("fail", task, problem(error));
    }
    form.disabled = false;
    if (document.activeElement === document.body) (button.closest("article") ?? element("main")).focus({ preventScroll: true });
    refresh();
  }
  const button = h(isPrimary ? "button.primary" : "button", { type: "button", onclick }, label);
  return button;
}

/** @param {HTMLElement} form @param {() => HTMLElement | undefined} button */
export function onControlEnter(form, button) {
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) button()?.click();
  });
}
