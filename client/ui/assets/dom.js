// Building the page. A string only ever becomes a text node or an attribute's value.

const SVG = new Set(["svg", "g", "path", "rect", "text", "title"]);

/** `h("a.card", {href}, "text", child)`. Children may be nested lists, and empty ones are left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  const node = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  return fill(node, rest);
}

export function fill(node, ...children) {
  const all = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child || child === 0) all.append(child);
  node.replaceChildren(all);
  return node;
}

/** Returns a function that fills `node` only when what it shows has changed, so that focus and typing survive. */
export function region(node) {
  let shown;
  return (data, draw) => {
    const key = JSON.stringify(data);
    if (key === shown) return;
    shown = key;
    const focused = node.contains(document.activeElement) && document.activeElement.getAttribute("href");
    fill(node, draw(data));
    if (focused) node.querySelector(`[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  };
}

export const STATUSES = {
  todo: "To do", in_progress: "In progress", review: "In review", devreview: "Needs you",
  blocked: "Blocked", done: "Done", cancelled: "Cancelled",
};

export const badge = (status) => h(`span.badge.${status}`, STATUSES[status]);
export const taskLink = (id) => h("a.id", { href: `#/task/${id}` }, id);
export const short = (commit) => commit.slice(0, 10);
export const dollars = (usage) => (usage.cost_usd == null ? "" : `$${usage.cost_usd.toFixed(2)}`);
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
export const clock = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const section = (title, ...content) => h("section", h("h2", title), content);
export const problem = (error) => h("p.problem", { role: "alert" }, error.message, error.hint && h("span.dim", `\n${error.hint}`));

export function duration(millis) {
  const seconds = Math.max(0, Math.round(millis / 1000));
  if (seconds < 60) return `${seconds}s`;
  return seconds < 3600 ? `${Math.floor(seconds / 60)}m ${seconds % 60}s` : `${Math.floor(seconds / 3600)}h ${Math.floor(seconds / 60) % 60}m`;
}

export function empty(title, text, command) {
  return h("div.empty", h("h2", title), h("p.dim", text), command && h("code", command));
}

export function searchBox(onchange) {
  return h("input", { type: "search", placeholder: "Search tasks  ( / )", "aria-label": "Search tasks", oninput: onchange });
}
