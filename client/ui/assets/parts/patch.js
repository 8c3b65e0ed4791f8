// Reading Git's unified diff.

/** @typedef {{kind: "hunk" | "added" | "removed" | "same", text: string, before?: number, after?: number}} Row */
/** @typedef {{path: string, rows: Row[], notes: string[]}} ChangedFile */

/** @type {Record<string, string>} */
const MODES = { 100755: "executable", 120000: "symbolic link", 160000: "submodule" };
/** @type {Record<string, Row["kind"]>} */
const KINDS = { "+": "added", "-": "removed", " ": "same" };

/** Control characters but the tab, and those that turn the direction of text. */
const UNSEEN = /(?!\t)[\p{Cc}\p{Bidi_Control}]/gu;
/** @param {string} character */
const named = (character) => `<U+${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}>`;

/** @param {string} text @returns {ChangedFile[]} */
export function parse(text) {
  return text.split(/(?:^|\n)diff --git /).slice(1).map(parseFile);
}

/** @param {string} text */
function parseFile(text) {
  const [paths, ...lines] = text.split("\n");
  // Unless it was renamed, the first line has the same path twice.
  /** @type {ChangedFile} */
  const file = { path: paths.slice((paths.length + 1) / 2).replace(/^"?b\/|"$/g, ""), rows: [], notes: [] };
  let [before, after] = [0, 0];
  for (const line of lines) {
    const [hunk, kind] = [/^@@ -(\d+)(?:,\d+)? \+(\d+)/.exec(line), KINDS[line[0]]];
    if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[2])];
      file.rows.push({ kind: "hunk", text: line });
    } else if (file.rows.length === 0) {
      if (line.startsWith("rename to ")) file.path = line.slice("rename to ".length);
      file.notes.push(...notesOn(line));
    } else if (kind) {
      file.rows.push({ kind, text: line, before: kind === "added" ? undefined : before++, after: kind === "removed" ? undefined : after++ });
    } else if (line.startsWith("\\")) {
      file.rows.push({ kind: "hunk", text: line });
    }
  }
  markLineEnds(file);
  return file;
}

/** @param {string} header */
function notesOn(header) {
  const mode = MODES[header.split(" ").at(-1) ?? ""];
  if (header.startsWith("new file mode")) return [mode ? `new ${mode}` : "new file"];
  if (header.startsWith("deleted file mode")) return [mode ? `deleted ${mode}` : "deleted"];
  if (header.startsWith("new mode")) return [mode ? `now ${mode}` : "no longer executable"];
  if (header.startsWith("index ") && mode && mode !== "executable") return [mode];
  if (header.startsWith("rename from ")) return [`renamed from ${header.slice("rename from ".length)}`];
  return header.startsWith("Binary") ? ["binary"] : [];
}

/** A carriage return is shown, unless every line ends in one. @param {ChangedFile} file */
function markLineEnds({ rows, notes }) {
  const lines = rows.filter((row) => row.kind !== "hunk");
  const isUniform = lines.every((row) => row.text.endsWith("\r"));
  /** @param {Row["kind"]} kind */
  const side = (kind) => lines.filter((row) => row.kind === kind).map((row) => row.text.slice(1).replace(/\r$/, "")).join("\n");
  if (!isUniform && side("added") && side("added") === side("removed")) notes.push("only line ends change");
  for (const row of lines) row.text = (isUniform ? row.text.slice(0, -1) : row.text).replaceAll("\r", "^M").replace(UNSEEN, named);
}
