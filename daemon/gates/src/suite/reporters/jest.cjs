// Jest has no JUnit reporter of its own.
const junit = require("./junit.cjs");

module.exports = class {
  onRunComplete(_, { testResults: files }) {
    const cases = [];
    for (const { testFilePath: file, testExecError, failureMessage, testResults } of files) {
      if (testExecError) cases.push({ file: "", titles: [file], failure: failureMessage ?? "" });
      for (const { ancestorTitles, title, status, failureMessages } of testResults) {
        const failure = status === "failed" ? failureMessages.join("\n") : undefined;
        cases.push({ file, titles: [...ancestorTitles, title], failure, skipped: status !== "passed" });
      }
    }
    junit.write(cases);
  }
};
