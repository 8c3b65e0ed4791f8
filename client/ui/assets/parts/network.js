// Drawing what waits for what, from left to right.

import { h } from "../dom.js";

/**
 * @typedef {object} Box
 * @property {string} id
 * @property {string} title
 * @property {string[]} needs
 * @property {string[]} subtasks
 * @property {string} label
 * @property {string} classes each after a dot
 * @property {string} href
 * @property {number} [hidden_before]
 * @property {number} [hidden_after]
 */
/** @typedef {{box: Box, x: number, y: number}} Placed */

const [WIDTH, HEIGHT, GAP_X, GAP_Y, MARGIN] = [200, 52, 56, 18, 22];

/** @param {Box} box */
const awaited = (box) => [...box.needs, ...box.subtasks];

/** Puts each box one column right of all that it waits for, and as level with those as there is room for. @param {Box[]} boxes @param {number} across */
function layOut(boxes, across) {
  const byId = new Map(boxes.map((box) => [box.id, box]));
  const before = (/** @type {Box} */ box) => awaited(box).flatMap((id) => byId.get(id) ?? []);
  const linked = new Set(boxes.flatMap((box) => before(box).flatMap((other) => [box, other])));
  /** @type {Map<Box, {column: number, row: number}>} */
  const cells = new Map();
  /** @type {number[]} For each column, its first free row. */
  const free = [];
  /** @param {Box} box @returns {{column: number, row: number}} */
  function place(box) {
    const known = cells.get(box);
    if (known) return known;
    const earlier = before(box).map(place);
    const column = Math.max(0, ...earlier.map((cell) => cell.column + 1));
    const row = Math.max(free[column] ?? 0, earlier.length > 0 ? Math.min(...earlier.map((cell) => cell.row)) : 0);
    free[column] = row + 1;
    cells.set(box, { column, row });
    return { column, row };
  }
  boxes.filter((box) => linked.has(box)).forEach(place);
  const below = Math.max(0, ...free) + (linked.size > 0 ? 0.5 : 0);
  boxes.filter((box) => !linked.has(box)).forEach((box, at) => cells.set(box, { column: at % across, row: below + Math.floor(at / across) }));
  return new Map([...cells].map(([box, { column, row }]) => [box.id, { box, x: MARGIN + column * (WIDTH + GAP_X), y: row * (HEIGHT + GAP_Y) }]));
}

/** @param {Placed} from @param {Placed} to */
function line(from, to) {
  const [x1, y1, x2, y2] = [from.x + WIDTH, from.y + HEIGHT / 2, to.x, to.y + HEIGHT / 2];
  /** @param {number[]} ends */
  const bend = (...[xa, ya, xb, yb]) => `C${(xa + xb) / 2} ${ya} ${(xa + xb) / 2} ${yb} ${xb} ${yb}`;
  // Past other columns it keeps to the gap between two rows, or it would seem to touch the tasks there.
  const gap = from.y + HEIGHT + GAP_Y / 2;
  const way = x2 - x1 > GAP_X ? `${bend(x1, y1, x1 + GAP_X, gap)}H${x2 - GAP_X}${bend(x2 - GAP_X, gap, x2, y2)}` : bend(x1, y1, x2, y2);
  return h(to.box.needs.includes(from.box.id) ? "path.need" : "path.part", { d: `M${x1} ${y1}${way}` });
}

/** @param {Placed} placed */
function drawn({ box, x, y }) {
  /** @param {string} side @param {number | undefined} count */
  const more = (side, count) => !!count && h(`a.more.${side}`, { href: `#/graph/${box.id}`, "aria-label": `${count} more ${side} ${box.id}` }, `+${count}`);
  return h("div.place", { style: { left: `${x}px`, top: `${y}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` } },
    h(`a.node${box.classes}`, { href: box.href || null, title: box.title, "data-stop": !!box.href }, h("div.dim.spread", h("span.id.clip", box.id), box.label), h("div.clip", box.title)),
    more("before", box.hidden_before), more("after", box.hidden_after));
}

/** A subtask that another of them needs gets no line of its own. @param {Box} box @param {Map<string, Placed>} places */
function linkedTo({ needs, subtasks }, places) {
  const implied = new Set(subtasks.flatMap((id) => places.get(id)?.box.needs ?? []));
  return [...needs, ...subtasks.filter((id) => !implied.has(id))];
}

/** @param {Box[]} boxes at least one @param {number} room in pixels */
export function network(boxes, room) {
  const places = layOut(boxes, Math.max(1, Math.floor(room / (WIDTH + GAP_X))));
  const all = [...places.values()];
  const lines = all.map((to) => linkedTo(to.box, places).flatMap((id) => places.get(id) ?? []).map((from) => line(from, to)));
  const [width, height] = [Math.max(...all.map(({ x }) => x)) + WIDTH + MARGIN, Math.max(...all.map(({ y }) => y)) + HEIGHT + GAP_Y];
  return h("div.scroll", h("div.graph", h("svg", { width, height, "aria-hidden": true }, lines), all.map(drawn)));
}
