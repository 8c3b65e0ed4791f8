// A change, with the gates' findings and notes and your comments beside the lines that they concern.

import { h } from "../dom.js";
import { counted, excerpt } from "../words.js";
import { parse } from "./patch.js";
import { placeOf, remarkBox, remarksOn } from "./remarks.js";

/** @typedef {Api.Note & {name: string, severity: string}} Mark a finding or a note */
/** @typedef {import("./patch.js").ChangedFile} ChangedFile */
/** @typedef {import("./patch.js").Row} Row */

// Larger files start closed, and are built when they are opened.
const OPEN_LINES = 400;

/** @param {Mark} mark @param {boolean} withPlace */
function marked({ name, severity, message, file, line }, withPlace) {
  return h(`div.finding.${severity}`, h("code", name), withPlace && file && h("span.dim", ` ${file}${line ? `:${line}` : ""}`), excerpt(message));
}

/** @param {HTMLElement} content */
const across = (content) => h("tr", h("td", { colspan: 3 }, content));

/** @param {ChangedFile} file @param {Mark[]} marks @param {string | null} task the one that takes comments */
function lines({ path, rows }, marks, task) {
  const beside = Map.groupBy(marks, ({ line }) => line && (rows.find((row) => row.after === line) ?? rows.find((row) => row.before === line)) || null);
  const remarks = task ? remarksOn(task) : {};
  /** @param {Row} row */
  function line(row) {
    const place = placeOf(path, row);
    /** @type {HTMLTextAreaElement | null} */
    let box = task && remarks[place] ? remarkBox(task, place) : null;
    function onclick() {
      if (task && !box) node.after(across((box = remarkBox(task, place))));
      box?.focus();
    }
    const number = row.after ?? row.before;
    const comment = task && number && h("button.comment", { "aria-label": `Add a comment on ${path}:${number}`, tabindex: row.kind === "same" && -1, onclick }, "+");
    const node = h(`tr.${row.kind}`, h("td.number", comment, row.before), h("td.number", row.after), h("td.code", row.text));
    return [node, box && across(box), beside.get(row)?.map((mark) => across(marked(mark, false)))];
  }
  const elsewhere = beside.get(null)?.map((mark) => across(marked(mark, true)));
  return h("table.diff", h("colgroup", h("col.number"), h("col.number"), h("col")), h("tbody", elsewhere, rows.map(line)));
}

/** Those whose lines have changed since. @param {ChangedFile[]} files @param {string} task */
function strayRemarks(files, task) {
  const isShown = (/** @type {string} */ place) => files.some(({ path, rows }) => place.startsWith(path) && rows.some((row) => placeOf(path, row) === place));
  return Object.keys(remarksOn(task)).filter((place) => !isShown(place)).map((place) => h("div.file", h("pre.inside.dim", `This line has changed: ${place}`), remarkBox(task, place)));
}

/** @param {Api.Diff} change @param {Api.Evidence | null} evidence @param {string | null} task the one that takes comments */
export function diff({ text, truncated }, evidence, task) {
  const files = parse(text);
  const notes = (evidence?.notes ?? []).map((note) => ({ ...note, name: "note", severity: "note" }));
  const paths = new Set(files.map((file) => file.path));
  const byPath = Map.groupBy([...(evidence?.findings ?? []), ...notes], ({ file }) => (file && paths.has(file) ? file : null));
  let room = 10 * OPEN_LINES;
  /** @param {ChangedFile} file */
  function show(file) {
    const marks = byPath.get(file.path) ?? [];
    const [added, removed] = ["added", "removed"].map((kind) => file.rows.filter((row) => row.kind === kind).length);
    const findings = marks.filter((mark) => mark.severity !== "note").length;
    const open = marks.length > 0 || (file.rows.length <= OPEN_LINES && (room -= file.rows.length + 1) > 0);
    const summary = h("summary", h("code", file.path), h("span.dim", file.notes.join(", ")), h("span.good", `+${added}`), h("span.bad", `−${removed}`), findings > 0 && h("span.warn", counted(findings, "finding")));
    const build = () => void (box.childElementCount === 1 && box.append(lines(file, marks, task)));
    const box = h("details.file", { open, ontoggle: build }, summary);
    if (open) build();
    return box;
  }
  return [
    task && strayRemarks(files, task),
    byPath.get(null)?.map((mark) => marked(mark, true)),
    files.map(show),
    truncated && h("p.problem", "The change is too large to show whole. Read the rest with git before you approve it."),
  ];
}
