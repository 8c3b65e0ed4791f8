// Deciding about changes: diffs, findings, comments, moved branches, conflicts, reverts and the report.
const { assert, create, scenario, sh, task, until } = require("./scenario.cjs");

scenario(async ({ page, url, open, sees, press, card, look }) => {
  sh("printf 'def test_sum():\\n    assert sum([1, 2]) == 3\\n' > test_sum.py");
  sh("printf 'a\\nb\\n' > ends.txt; echo 'echo hi' > tool.sh; echo old > shared.txt; git add -A; git commit -qm Files");
  const paid = (work) => `${work}; report done '"cost_usd":0.25,"message":"It is done."'`;
  create("Tidy the files", paid("printf 'a\\r\\nb\\r\\n' > ends.txt; chmod +x tool.sh; ln -sf tool.sh link; echo first > shared.txt"));
  create("Drop an old test", paid("echo > test_sum.py"));
  create("Reword the greeting", paid("echo second > shared.txt"));
  create("Add a page", paid("grep -q 'page.txt:1' $prompt && grep -q 'Say hello' $prompt && echo hello > page.txt || echo hi > page.txt"));
  sh("devrag run || true");

  for (const words of ["now executable", "new symbolic link", "only line ends change", "+a^M"]) await sees(words, card("T-1"));
  await sees("Gates: flagged", card("T-2"));
  await sees("the gates flagged it", card("T-2"));
  await look("inbox-review");

  // A draft outlasts Back, and a note is kept with the approval.
  await page.getByLabel("Your reply on T-1").fill("Good enough");
  await open("board");
  await page.goBack();
  assert.equal(await page.getByLabel("Your reply on T-1").inputValue(), "Good enough");

  // A card follows its branch, although that makes no event.
  await card("T-1").scrollIntoViewIfNeeded();
  sh(`git worktree add -q ../mine ${task("T-1").branch} && cd ../mine && echo later > later.txt && git add -A && git commit -qm Later && cd - && git worktree remove ../mine`);
  await sees("+later", card("T-1"));
  await sees("The branch has moved", card("T-1"));

  // Other tabs hold no connection, and neither does a slow call.
  const tabs = await Promise.all(Array.from({ length: 7 }, () => page.context().newPage()));
  for (const tab of tabs) await tab.goto(`${url}#/report`);
  sh("touch $NOTES/hold");
  await press(`Test and approve ${sh(`git rev-parse --short=10 ${task("T-1").branch}`)}`);
  await page.waitForRequest(/tickets/);
  sh("rm $NOTES/hold");
  await sees("1 merged", page.locator("header.top"));
  await Promise.all(tabs.map((tab) => tab.close()));
  assert.match(sh("devrag task show T-1"), /Good enough/);

  assert.ok(await card("T-2").locator("button.primary").isDisabled());
  for (const box of await card("T-2").getByRole("checkbox").all()) await box.check();
  await page.getByLabel("Your reply on T-2").fill("It tests the language");
  await page.keyboard.press("Control+Enter");
  await until(() => task("T-2").status === "done");

  await press("Approve", card("T-3"));
  const alert = page.locator("#notices").getByRole("alert");
  await sees("conflicts with the base in shared.txt", alert);
  await sees("T-3", alert);
  const { y, height } = await alert.boundingBox();
  assert.ok(y >= 0 && y + height <= page.viewportSize().height);
  await until(async () => (await card("T-3").locator("button.primary").textContent()) === "Have a worker resolve it");
  await press("Dismiss", alert);
  await press("Have a worker resolve it");
  await until(() => task("T-3").status === "todo");
  sh("devrag task transition T-3 cancelled");

  await press("Add a comment on page.txt:1", card("T-4"));
  await page.keyboard.type("Say hello");
  await sees("1 comment on lines");
  assert.ok(await card("T-4").locator("button.primary").isDisabled());
  await press("Send back", card("T-4"));
  await until(() => task("T-4").status === "todo");
  sh("devrag run || true");
  await sees("+hello", card("T-4"));
  await press("Approve", card("T-4"));
  await until(() => task("T-4").status === "done");

  await open("task/T-4");
  await sees("Sent back");
  assert.equal(await page.getByText("Answered").count(), 0);
  await page.getByLabel("Your reply on T-4").fill("It is too soon");
  await press("Revert");
  await sees("It has been reverted since.");
  assert.ok(!sh("git ls-files").includes("page.txt"));

  await open("report");
  await page.getByLabel("Period").selectOption("12h");
  await page.getByRole("img", { name: "The cost rises to $1.25" }).waitFor();
  await sees("It tests the language");
  await look("report");

  // These take a forge or a test runner, so they are laid over the daemon's reply.
  await page.route("**/rpc/task.show", async (route) => {
    const reply = JSON.parse(sh("devrag --json task show T-1"));
    const { task } = reply.data;
    Object.assign(task, { criteria: ["It greets"], pull_request: { number: 7, url: "https://forge.invalid/pull/7" }, issue: { number: 8, url: "javascript:alert(1)" } });
    Object.assign(task.evidence, { proof: [{ criterion: 1, test: "test_greets", failed_before: true, passes: true }], notes: [{ message: "No test runs this line", file: "later.txt", line: 1 }] });
    await route.fulfill({ json: reply });
  });
  await open("task/T-1");
  await sees("failed before, passes now");
  await sees("No test runs this line", page.locator("table.diff"));
  assert.equal(await page.getByText("Pull request #7").getAttribute("href"), "https://forge.invalid/pull/7");
  assert.equal(await page.getByText("Issue #8").getAttribute("href"), null);
  await look("task-proof");
});
