// From a goal to tasks, creating and editing them, specifications, and steering.
const { assert, note, scenario, sh, task, until } = require("./scenario.cjs");

const PLAN = `[[task]]
key = "schema"
title = "Add the users table"
criteria = ["Addresses are unique"]

[[task]]
key = "login"
title = "Log in"
needs = ["schema"]
criteria = ["A wrong password is refused"]
`;
const SPECIFICATION = `summary = "Add a page that says goodbye."
scope = ["bye.txt"]

[[behaviour]]
text = "The page says bye"
criteria = [1]
`;
const writes = (document) => `cat <<'END'\n${JSON.stringify({ outcome: "done", document })}\nEND`;

scenario(async ({ page, open, sees, press, card, look }) => {
  note("plan", writes(PLAN));
  note("research", writes("There is no such page yet."));
  note("spec", writes(SPECIFICATION));
  await page.getByLabel("A goal").fill("Let users log in");
  await press("Draft a plan");
  await sees("The proposed plan", card("T-1"));
  assert.deepEqual([await page.locator(".node").count(), await page.locator("path.need").count()], [2, 1]);
  await look("inbox-plan");
  await page.getByText("Edit the plan").click();
  await page.getByLabel("The plan of T-1").fill(PLAN.replace('"Log in"', '"Log in by email"'));
  await sees("To approve, save or discard your edit");
  await press("Save the plan");
  await sees("Log in by email", page.locator(".graph"));
  const stale = await page.evaluate(async (document) => {
    const { command } = await import(globalThis.document.querySelector("script").src.replace("app.js", "api.js"));
    return command("task.approve", { id: "T-1", document }).catch((error) => error.message);
  }, PLAN);
  assert.match(stale, /has changed since you read it/);
  await press("Approve the plan");
  await until(() => task("T-1").subtasks.length === 2);

  await page.getByRole("link", { name: "New task" }).click();
  await page.getByLabel("Title").fill("Say goodbye");
  await page.getByLabel("Criteria").fill("It says bye");
  await page.getByLabel("Specify it first").check();
  await page.getByLabel("Needs").fill("99");
  await press("Create the task");
  await sees("T-99", page.getByRole("alert"));
  await look("editor");
  await page.getByLabel("Needs").fill("2");
  await press("Create the task");
  await page.getByRole("link", { name: "Edit" }).click();

  // What someone else changes meanwhile stays.
  await page.getByLabel("Needs").fill("");
  sh("devrag task update T-4 --title 'Say goodbye politely'");
  await page.getByLabel("Labels").fill("ui, copy");
  sh("devrag task update T-4 --label theirs");
  await press("Save");
  await sees("Someone has changed its labels meanwhile");
  await press("Save");
  await sees("ui, copy");
  assert.deepEqual([task("T-4").title, task("T-4").needs], ["Say goodbye politely", []]);

  note("T-4", "grep -q 'In French' $prompt || { touch $NOTES/begun; await never; }; echo adieu > bye.txt");
  sh("devrag run --only T-4 || true");
  await sees("The page says bye");
  await press("Approve the specification");
  await until(() => task("T-4").status === "todo");
  sh("devrag run --only T-4 --detach");
  await until(() => sh("ls $NOTES").includes("begun"));
  await page.getByLabel("Your reply on T-4").fill("In French");
  await press("Steer");
  await open("inbox");
  await sees("+adieu", card("T-4"));
  await sees("The approved specification", card("T-4"));
  await look("inbox-specification");
});
