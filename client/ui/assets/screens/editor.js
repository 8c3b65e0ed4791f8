// Creating a task, or changing one. Only the fields that were touched are sent, so that nobody else's edit is undone.

import { action, onControlEnter } from "../actions.js";
import { command, read } from "../api.js";
import { fill, h } from "../dom.js";
import { draft, forget, keep, kept } from "../drafts.js";

const KINDS = ["task", "feature", "bug", "chore", "epic"];

/** @param {string} text */
const items = (text) => text.split(",").map((item) => item.trim()).filter(Boolean);
/** An indented line goes on from the one before. @param {string} text */
const lines = (text) => text.split(/\n(?![ \t])/).map((line) => line.trim()).filter(Boolean);
/** @param {string} text */
const ids = (text) => text.split(/[\s,]+/).filter(Boolean).map((id) => (/^\d+$/.test(id) ? `T-${id}` : id.toUpperCase()));
/** @param {Api.Task} task @param {string} name */
const written = (task, name) => JSON.stringify(Reflect.get(task, name));
/** @param {string[]} values */
const choice = (values) => h("select", values.map((value) => h("option", value)));

/** @param {Api.Task} [task] */
function form(task) {
  const prefix = `edit ${task?.id ?? "new"} `;
  const fields = {
    title: kept(`${prefix}title`, h("input"), task?.title),
    body: kept(`${prefix}body`, h("textarea", { rows: 7 }), task?.body ?? ""),
    criteria: kept(`${prefix}criteria`, h("textarea", { rows: 3 }), task?.criteria.map((text) => text.replace(/\n(?![ \t])/g, "\n  ")).join("\n")),
    scope: kept(`${prefix}scope`, h("textarea", { rows: 2, placeholder: "src/**" }), task?.scope.join("\n")),
    kind: kept(`${prefix}kind`, choice(KINDS), task?.kind ?? "task"),
    priority: kept(`${prefix}priority`, choice(["0", "1", "2", "3", "4"]), String(task?.priority ?? 2)),
    parent: kept(`${prefix}parent`, h("input"), task?.parent ?? ""),
    needs: kept(`${prefix}needs`, h("input", { placeholder: "T-1, T-2" }), task?.needs.join(", ")),
    labels: kept(`${prefix}labels`, h("input"), task?.labels.join(", ")),
    tdd: kept(`${prefix}tdd`, h("input", { type: "checkbox" }), !!task?.tdd),
    spec: kept(`${prefix}spec`, h("input", { type: "checkbox" }), !!task?.spec),
  };
  const values = () => ({
    title: fields.title.value, body: fields.body.value, criteria: lines(fields.criteria.value), scope: lines(fields.scope.value),
    kind: /** @type {Api.Kind} */ (fields.kind.value), priority: Number(fields.priority.value), parent: ids(fields.parent.value)[0],
    needs: ids(fields.needs.value), labels: items(fields.labels.value), tdd: fields.tdd.checked, spec: fields.spec.checked,
  });

  /** @param {string} name */
  const isTouched = (name) => draft(prefix + name) !== null;

  /** @param {Api.Task} loaded */
  async function update(loaded) {
    /** @type {Api.Task} As it was when the draft began. */
    const before = draft(`${prefix}before`) ?? loaded;
    const { task: now } = await command("task.show", { id: before.id });
    const { needs, ...rest } = values();
    const clashes = Object.keys(rest).filter((name) => isTouched(name) && written(before, name) !== written(now, name));
    if (clashes.length > 0) {
      keep(`${prefix}before`, { ...now, needs: before.needs });
      throw new Error(`Someone has changed its ${clashes.join(" and ")} meanwhile. Save again to replace that with yours.`);
    }
    const old = isTouched("needs") ? before.needs : needs;
    return command("task.update", {
      id: now.id, ...Object.fromEntries(Object.entries(rest).filter(([name]) => isTouched(name))), no_parent: isTouched("parent") && !rest.parent,
      add_needs: needs.filter((id) => !old.includes(id)), remove_needs: old.filter((id) => !needs.includes(id)),
    });
  }

  /** @param {string} hash */
  function leave(hash) {
    forget(prefix);
    location.hash = hash;
  }
  const save = action(task ? "Save" : "Create the task", { task: task?.id, isPrimary: true }, async () => {
    const saved = await (task ? update(task) : command("task.create", values()));
    leave(`#/task/${saved.task.id}`);
    return saved.notice;
  });
  /** @param {string} text @param {HTMLElement} field */
  const labelled = (text, field) => h("label.field", h("span.dim", text), field);
  const node = h("fieldset.stack", { oninput: () => task && keep(`${prefix}before`, draft(`${prefix}before`) ?? task) },
    labelled("Title", fields.title), labelled("What to do, and why", fields.body), labelled("Criteria, one on each line", fields.criteria),
    h("div.columns", labelled("Kind", fields.kind), labelled("Priority, 0 is first", fields.priority), labelled("Parent", fields.parent), labelled("Needs", fields.needs), labelled("Labels", fields.labels)),
    labelled("Files that it may change, one glob on each line", fields.scope),
    h("div.actions", h("label", fields.tdd, " Tests first"), h("label", fields.spec, " Specify it first")),
    h("div.actions", save, h("button", { onclick: () => leave(task ? `#/task/${task.id}` : "#/board") }, "Discard")));
  onControlEnter(node, () => save);
  return node;
}

/** @param {string} [id] @returns {import("../dom.js").View} */
export function editor(id) {
  const place = h("div");
  async function update() {
    if (place.firstChild) return;
    fill(place, form(id ? (await read("task.show", { id })).task : undefined)).querySelector("input")?.focus();
  }
  return { node: h("div.narrow", h("h1", id ? `Edit ${id}` : "A new task"), place), update };
}
