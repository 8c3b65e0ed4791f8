// Building the page. A string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | number | false | null | undefined | unknown[]} Child */
/** @typedef {{node: HTMLElement, update: (summary: Api.Summary) => Promise<void> | void}} View */
/**
 * @template {string} S
 * @typedef {S extends `${infer Tag}.${string}` ? Made<Tag> : S extends keyof HTMLElementTagNameMap ? HTMLElementTagNameMap[S] : HTMLElement} Made
 */

const SVG = new Set(["svg", "path"]);

/**
 * `h("a.card", {href}, "text", child)`. Children may be nested lists, and empty ones are left out.
 * @template {string} S
 * @param {S} selector @param {(Child | Record<string, unknown>)[]} rest
 */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const attributes = /** @type {Record<string, any>} */ (rest[0]?.constructor === Object ? rest.shift() : {});
  const node = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  return /** @type {Made<S>} */ (fill(node, rest));
}

/** @template {Element} E @param {E} node @param {Child[]} children */
export function fill(node, ...children) {
  const all = document.createDocumentFragment();
  /** @param {any} child */
  const add = (child) => (Array.isArray(child) ? child.forEach(add) : (child || child === 0) && all.append(child));
  add(children);
  node.replaceChildren(all);
  return node;
}

/**
 * A node that is drawn again only when what it shows has changed, so that focus, scrolling and typing survive.
 * @param {string} [selector]
 */
export function region(selector = "div") {
  const node = h(selector);
  let shown = "";
  /** @param {unknown} data @param {() => Child} draw @returns {boolean} whether it was drawn */
  function show(data, draw) {
    const key = JSON.stringify([data]);
    if (key === shown) return false;
    shown = key;
    const focused = node.contains(document.activeElement) ? document.activeElement : null;
    const scrolled = node.querySelector(".scroll")?.scrollLeft ?? 0;
    fill(node, draw());
    node.querySelector(".scroll")?.scrollTo(scrolled, 0);
    const href = focused?.getAttribute("href");
    const successor = href ? node.querySelector(`[href="${CSS.escape(href)}"]`) : focused;
    if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
    return true;
  }
  return { node, show };
}

/** @param {string} selector */
export const element = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @param {Child} title @param {Child[]} content */
export const section = (title, ...content) => h("section", h("h2", title), content);

/** @param {string} title @param {string} text */
export const empty = (title, text) => h("div.empty", h("h2", title), h("p.dim", text));

/** @param {Child[][]} rows @param {number} wide the column that takes the spare room */
export function table(rows, wide) {
  return h("table.rows", h("tbody", rows.map((cells) => h("tr", cells.map((cell, at) => h(at === wide ? "td.wide" : "td.dim", cell))))));
}
