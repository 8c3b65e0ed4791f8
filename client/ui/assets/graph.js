// What waits for what, from left to right.

import { call } from "./api.js";
import { STATUSES, empty, h, region, searchBox } from "./dom.js";

const MOST = 150;
const [WIDTH, HEIGHT, GAP_X, GAP_Y] = [216, 52, 64, 20];

const awaited = (task) => [...task.needs, ...task.subtasks];

export function graph(refresh) {
  const [search, canvas] = [searchBox(refresh), h("div")];
  const show = region(canvas);

  async function update() {
    // Open work first; what has ended fills the room that is left.
    const order = ["in_progress", "review", "devreview", "blocked", "todo", "done"];
    const lists = await Promise.all(order.map((status) => call("task.list", { status, search: search.value.trim() || null, limit: MOST })));
    const tasks = lists.flatMap((list) => list.tasks).slice(0, MOST).map(({ id, title, status, needs, subtasks }) => ({ id, title, status, needs, subtasks }));
    show({ tasks, total: lists.reduce((sum, list) => sum + list.total, 0) }, draw);
  }
  return { node: h("div", h("div.heading", h("h1", "Graph"), search), canvas), update };
}

/** Puts each task one column right of all that it waits for, and as level with those as there is room for. */
function layOut(tasks) {
  const byId = new Map(tasks.map((task) => [task.id, task]));
  const before = (task) => awaited(task).map((id) => byId.get(id)).filter(Boolean);
  const linked = new Set(tasks.flatMap((task) => before(task).flatMap((other) => [task, other])));
  const [places, taken] = [new Map(), []];
  const place = (task) => {
    if (places.has(task.id)) return places.get(task.id);
    const earlier = before(task).map(place);
    const column = Math.max(0, ...earlier.map((it) => it.column + 1));
    const row = Math.max(taken[column] ?? 0, earlier.length > 0 ? Math.min(...earlier.map((it) => it.row)) : 0);
    taken[column] = row + 1;
    return places.set(task.id, { task, column, row }).get(task.id);
  };
  tasks.filter((task) => linked.has(task)).forEach(place);
  const [below, across] = [Math.max(0, ...taken) + (linked.size > 0 ? 0.5 : 0), Math.max(4, taken.length)];
  tasks.filter((task) => !linked.has(task)).forEach((task, at) => places.set(task.id, { task, column: at % across, row: below + Math.floor(at / across) }));
  return new Map([...places].map(([id, it]) => [id, { task: it.task, x: it.column * (WIDTH + GAP_X), y: it.row * (HEIGHT + GAP_Y) }]));
}

function draw({ tasks, total }) {
  if (tasks.length === 0) return empty("Nothing to draw", "Tasks appear here with what they need.", "devrag task create 'Add logout' --needs T-1");
  const places = layOut(tasks);
  const line = (from, to, kind) => {
    const [x1, y1, x2, y2] = [from.x + WIDTH, from.y + HEIGHT / 2, to.x, to.y + HEIGHT / 2];
    const bend = (xa, ya, xb, yb) => `C${(xa + xb) / 2} ${ya} ${(xa + xb) / 2} ${yb} ${xb} ${yb}`;
    // Past other columns it keeps to the gap between two rows, or it would seem to touch the tasks there.
    const gap = from.y + HEIGHT + GAP_Y / 2;
    const way = x2 - x1 > GAP_X ? `${bend(x1, y1, x1 + GAP_X, gap)}H${x2 - GAP_X}${bend(x2 - GAP_X, gap, x2, y2)}` : bend(x1, y1, x2, y2);
    return h(`path.${kind}`, { d: `M${x1} ${y1}${way}` });
  };
  const lines = (to) => awaited(to.task).filter((id) => places.has(id)).map((id) => line(places.get(id), to, to.task.needs.includes(id) ? "need" : "part"));
  const box = ({ task, x, y }) => h(`a.node.${task.status}`, { href: `#/task/${task.id}`, title: task.title, "data-stop": true, style: { left: `${x}px`, top: `${y}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` } },
    h("div.dim.spread", h("span.id", task.id), STATUSES[task.status]), h("div.clip", task.title));
  const all = [...places.values()];
  const [width, height] = [Math.max(...all.map((it) => it.x)) + WIDTH, Math.max(...all.map((it) => it.y)) + HEIGHT + GAP_Y];
  return [
    h("p.dim", "A task waits for those on its left: a solid line is a need, and a dashed one a subtask.", total > tasks.length && ` These are ${tasks.length} of ${total.toLocaleString()}; search for others.`),
    h("div.scroll", h("div.graph", h("svg", { width, height, "aria-hidden": true }, all.map(lines)), all.map(box))),
  ];
}
