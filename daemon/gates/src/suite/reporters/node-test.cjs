// The JUnit reporter of node:test, into a file for each run.
const fs = require("node:fs");
const { junit } = require("node:test/reporters");
const { newReportPath } = require("./junit.cjs");

module.exports = async function* (events) {
  let xml = "";
  for await (const part of junit(events)) xml += part;
  fs.writeFileSync(newReportPath(), xml);
  yield "";
};
