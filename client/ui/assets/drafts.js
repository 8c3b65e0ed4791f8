// What has been typed and not yet sent. It outlasts Back, a redraw and a reload of the tab.

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Field */

/** @param {Field} field */
const isBox = (field) => field instanceof HTMLInputElement && field.type === "checkbox";

/** @template {Field} F @param {string} key @param {F} field @param {string | boolean} [initial] */
export function kept(key, field, initial = "") {
  const property = isBox(field) ? "checked" : "value";
  Reflect.set(field, property, draft(key) ?? initial);
  field.addEventListener("input", () => keep(key, Reflect.get(field, property)));
  return field;
}

/** @param {string} key */
export const draft = (key) => JSON.parse(sessionStorage.getItem(key) ?? "null");
/** @param {string} key @param {unknown} value */
export const keep = (key, value) => sessionStorage.setItem(key, JSON.stringify(value));

/** @param {string} prefix */
export function forget(prefix) {
  for (const key of Object.keys(sessionStorage).filter((key) => key.startsWith(prefix))) sessionStorage.removeItem(key);
}
