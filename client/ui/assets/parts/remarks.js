// Comments on lines of a diff. They are drafts until a reply takes them to the worker.

import { refresh } from "../api.js";
import { h } from "../dom.js";
import { draft, keep } from "../drafts.js";

/** @typedef {Record<string, string>} Remarks by the place and the text of their lines */

/** @param {string} task @returns {Remarks} */
export const remarksOn = (task) => draft(`reply ${task} remarks`) ?? {};

/** @param {string} path @param {import("./patch.js").Row} row */
export function placeOf(path, { kind, text, before, after }) {
  return `${path}:${after ?? before}${kind === "removed" ? " (removed)" : ""}\n> ${text.slice(1).trim()}`;
}

/** @param {string} task */
export const remarksAsText = (task) => Object.entries(remarksOn(task)).map(([place, text]) => `${place}\n${text}`);

/** @param {string} task @param {string} place */
export function remarkBox(task, place) {
  function oninput() {
    const remarks = { ...remarksOn(task), [place]: box.value };
    if (!box.value.trim()) delete remarks[place];
    keep(`reply ${task} remarks`, remarks);
    refresh();
  }
  const box = h("textarea.remark", { rows: 2, "aria-label": `Comment on ${place.split("\n")[0]}`, placeholder: "It goes to the worker with your reply", oninput });
  box.value = remarksOn(task)[place] ?? "";
  return box;
}
