// The search box. Its text is in the URL, so that Back returns to it.

import { refresh } from "../api.js";
import { h } from "../dom.js";

export function searchBox() {
  const box = h("input", { type: "search", placeholder: "Search tasks  ( / )", "aria-label": "Search tasks", oninput: changed, onkeydown });
  box.value = new URLSearchParams(location.hash.split("?")[1]).get("q") ?? "";

  function changed() {
    history.replaceState(null, "", location.hash.split("?")[0] + (box.value && `?${new URLSearchParams({ q: box.value })}`));
    refresh();
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.key !== "Escape") return;
    box.value = "";
    changed();
  }
  return box;
}
