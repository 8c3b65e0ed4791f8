// Mocha takes one reporter, and its own for JUnit names no files and prints no failures.
const junit = require("./junit.cjs");

module.exports = class {
  constructor(runner) {
    const cases = [];
    const add = (test, result) => cases.push({ file: test.file ?? "", titles: test.titlePath(), ...result });
    runner.on("pass", (test) => add(test, {}));
    runner.on("pending", (test) => add(test, { skipped: true }));
    runner.on("fail", (test, error) => {
      const failure = String(error?.stack ?? error);
      console.log(`${test.fullTitle()}\n${failure}`);
      add(test, { failure });
    });
    runner.once("end", () => junit.write(cases));
  }
};
