// Loaded into each Node process of a test command. It adds a reporter to a runner's arguments, wherever in the
// project's scripts that runner is started.
const path = require("node:path");
const { isMainThread } = require("node:worker_threads");
const { newReportPath } = require("./junit.cjs");
const { nodeOptions, isProbe, only } = require("./run.json");

const LINTERS = ["biome", "dprint", "eslint", "jshint", "oxfmt", "oxlint", "prettier", "standard", "tslint", "xo"];

const pattern = only.map((name) => name.replace(/[\\^$.*+?()[\]{}|/-]/g, "\\$&")).join("|");
const filter = (flag) => (pattern ? [flag, pattern] : []);
const jest = () => [...filter("-t"), "--ci", "--reporters=default", `--reporters=${__dirname}/jest.cjs`];
const mocha = () => [...filter("--grep"), "--reporter", `${__dirname}/mocha.cjs`];
const vitest = (given) => [
  ...filter("-t"),
  ...(given.includes("--run") ? [] : ["--run"]),
  ...["--reporter=default", "--reporter=junit", `--outputFile.junit=${newReportPath()}`],
];
const RUNNERS = new Map(Object.entries({ jest, mocha, _mocha: mocha, vitest }));

/** What the tests themselves start is no part of the report. */
function leaveEnvironment() {
  process.env.NODE_OPTIONS = (process.env.NODE_OPTIONS ?? "").replace(nodeOptions, "").trim();
  if (!process.env.NODE_OPTIONS) delete process.env.NODE_OPTIONS;
}

const program = isMainThread ? path.parse(process.argv[1] ?? "").name : "";
if (process.env.NODE_TEST_CONTEXT) {
  leaveEnvironment();
} else if (RUNNERS.has(program)) {
  const end = process.argv.includes("--") ? process.argv.indexOf("--") : process.argv.length;
  process.argv.splice(end, 0, ...RUNNERS.get(program)(process.argv.slice(2)));
  leaveEnvironment();
} else if (isProbe && LINTERS.includes(program)) {
  // A planted test or a mutant need not be in the project's style.
  process.exit(0);
}
