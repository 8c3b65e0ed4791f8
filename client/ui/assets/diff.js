// A unified diff, with each of the gates' findings beside the line that it concerns.

import { counted, h } from "./dom.js";

// Larger files start closed, and are built when they are opened.
const OPEN_LINES = 400;

export const finding = ({ name, severity, message, file, line }, withPlace) =>
  h(`div.finding.${severity}`, h("code", name), withPlace && file && h("span.dim", ` ${file}${line ? `:${line}` : ""}`), h("div.text", message));

function parse(text) {
  const files = [];
  let file, before, after;
  for (const line of text.split("\n")) {
    const hunk = /^@@ -(\d+)(?:,\d+)? \+(\d+)/.exec(line);
    if (line.startsWith("diff --git ")) {
      // Unless it was renamed, the line has the same path twice.
      files.push((file = { path: line.slice((line.length + "diff --git ".length + 1) / 2).replace(/^"?b\/|"$/g, ""), rows: [], notes: [] }));
    } else if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[2])];
      file.rows.push({ kind: "hunk", text: line });
    } else if (file?.rows.length) {
      const kind = { "+": "added", "-": "removed", " ": "same" }[line[0]];
      if (kind) file.rows.push({ kind, text: line, before: kind !== "added" && before++, after: kind !== "removed" && after++ });
    } else if (line.startsWith("rename to ")) {
      file.path = line.slice("rename to ".length);
    } else if (/^(new file|deleted|rename from|Binary|new mode)/.test(line)) {
      file.notes.push(line.replace(/ mode \d+$/, ""));
    }
  }
  return files;
}

function table(rows, findings) {
  const beside = Map.groupBy(findings, ({ line }) => rows.find((row) => row.after === line) ?? rows.find((row) => row.before === line));
  const remarks = (row) => beside.get(row)?.map((it) => h("tr", h("td", { colspan: 3 }, finding(it, !row))));
  const row = (it) => [h(`tr.${it.kind}`, h("td.number", it.before), h("td.number", it.after), h("td.code", it.text)), remarks(it)];
  return h("table.diff", h("colgroup", h("col.number"), h("col.number"), h("col")), h("tbody", remarks(undefined), rows.map(row)));
}

export function diff({ text, truncated }, findings) {
  const files = parse(text);
  const byFile = Map.groupBy(findings, ({ file }) => files.find(({ path }) => path === file));
  let room = 10 * OPEN_LINES;
  const show = (file) => {
    const [own, count] = [byFile.get(file) ?? [], (kind) => file.rows.filter((row) => row.kind === kind).length];
    const open = own.length > 0 || (file.rows.length <= OPEN_LINES && (room -= file.rows.length) > 0);
    const summary = h("summary", h("code", file.path), h("span.dim", file.notes.join(", ")), h("span.good", `+${count("added")}`), h("span.bad", `−${count("removed")}`), own.length > 0 && h("span.warn", counted(own.length, "finding")));
    const build = () => box.childElementCount === 1 && box.append(table(file.rows, own));
    const box = h("details.file", { open, ontoggle: build }, summary);
    if (open) build();
    return box;
  };
  return [
    byFile.get(undefined)?.map((it) => finding(it, true)),
    files.map(show),
    truncated && h("p.problem", "The change is too large to show whole. Read the rest with git before you approve it."),
  ];
}

export function verdict({ verdict, stage, tests }) {
  const counts = { none: "No tests were run", exit_code: "Only the tests' exit code is known" }[tests.basis]
    ?? `${tests.passed} passed, ${tests.failed} failed, ${tests.skipped} skipped`;
  const flaky = tests.flaky.length > 0 && `; flaky: ${tests.flaky.join(", ")}`;
  return h("p.verdict", h(`span.badge.${verdict}`, `Gates: ${verdict}`), stage === "red" && "Tests only, which must fail. ", counts, flaky);
}
