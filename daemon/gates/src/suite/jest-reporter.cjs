// Writes Jest's results to $DEVRAG_JUNIT.
const escape = (text) => String(text).replace(/\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f]/g, "").replace(/[<>&"]/g, (c) => `&#${c.charCodeAt(0)};`);
const element = (file, name, inner) => `<testcase classname="${escape(file)}" name="${escape(name)}">${inner}</testcase>\n`;
const failure = (text) => `<failure>${escape(text)}</failure>`;

module.exports = class {
  onRunComplete(_, { testResults }) {
    const cases = testResults.flatMap(({ testFilePath: file, testExecError, failureMessage, testResults }) => [
      testExecError ? element("", file, failure(failureMessage)) : "",
      ...testResults.map(({ ancestorTitles, title, status, failureMessages }) => {
        const inner = status === "passed" ? "" : status === "failed" ? failure(failureMessages.join("\n")) : "<skipped/>";
        return element(file, [...ancestorTitles, title].join(" > "), inner);
      }),
    ]);
    require("node:fs").writeFileSync(process.env.DEVRAG_JUNIT, `<testsuite>\n${cases.join("")}</testsuite>\n`);
  }
};
