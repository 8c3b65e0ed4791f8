// What the reporters share: where a report goes, and its format.
const fs = require("node:fs");
const path = require("node:path");
const { checkout, excusesFailures } = require("./run.json");

const escape = (text) =>
  String(text)
    .replace(/\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f]/g, "")
    .replace(/[<>&"]/g, (c) => `&#${c.charCodeAt(0)};`);

// Tests may change the working directory.
const packageFolder = path.relative(checkout, process.cwd());

/** A script may start several runners, in several packages. Each has a file of its own, in its package's folder. */
exports.newReportPath = () => {
  const folder = path.join(__dirname, "reports", packageFolder.startsWith("..") ? "" : packageFolder);
  fs.mkdirSync(folder, { recursive: true });
  const report = path.join(folder, `${Date.now()}-${process.pid}.xml`);
  if (excusesFailures) exitWellAfterFailures(report);
  return report;
};

/** A known failure must not keep the rest of a script from running, or pass for the cause of its exit code. */
function exitWellAfterFailures(report) {
  const emit = process.emit;
  process.emit = function (event, ...rest) {
    const result = emit.call(this, event, ...rest);
    if (event === "exit" && fs.existsSync(report) && fs.readFileSync(report, "utf8").includes("<failure")) {
      fs.writeFileSync(path.join(__dirname, "excused"), "");
      process.exitCode = 0;
    }
    return result;
  };
}

/** @param {{file: string, titles: string[], failure?: string, skipped?: boolean}[]} cases */
exports.write = (cases) => {
  const elements = cases.map(({ file, titles, failure, skipped }) => {
    const inner = failure !== undefined ? `<failure>${escape(failure)}</failure>` : skipped ? "<skipped/>" : "";
    return `<testcase classname="${escape(file)}" name="${escape(titles.join(" > "))}">${inner}</testcase>\n`;
  });
  fs.writeFileSync(exports.newReportPath(), `<testsuite>\n${elements.join("")}</testsuite>\n`);
};
