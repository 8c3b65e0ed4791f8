// Following a run: workers, gates, the queue, limits, logs, crashes, and the daemon's end.
const { assert, create, note, scenario, sh, task, until } = require("./scenario.cjs");

const TITLE = '<img src=x onerror="document.title=1">';

scenario(async ({ page, open, sees, press, card, look }) => {
  const run = page.getByRole("region", { name: "The run" });
  await sees("Nothing needs you");
  create(TITLE, `seq 200; printf '\\033[31m<b>thinking</b>\\033[0m\\n'; await more; echo 'the last line'; await go
    if [ $attempt = 1 ] && ! grep -q 'Use SQLite' $prompt; then touch broken
    elif ! grep -q 'Use SQLite' $prompt; then report needs_human '"message":"Which database?"'
    else rm broken; echo '<i>sqlite</i>' > choice; report done '"cost_usd":0.4'; fi`);
  create("Crashes", "date +%N > tried; seq 100 >&2; echo 'Error: no such module' >&2; exit 1");

  note("hold", "");
  await page.getByLabel("Workers").fill("2");
  await press("Start a run");
  await sees("Base tests", run);
  sh("rm $NOTES/hold");
  await sees("<b>thinking</b>", run);
  await sees("Error: no such module", card("T-2"));
  await sees("No agent is running", run);
  await look("inbox-live");

  // A log has no codes, opens at its end, and follows.
  await open("task/T-1");
  const log = page.locator(".log");
  const isAtTheEnd = () => log.evaluate((node) => node.scrollTop > 0 && node.scrollHeight - node.scrollTop - node.clientHeight < 2);
  await sees("<b>thinking</b>", log);
  assert.ok((await isAtTheEnd()) && !(await log.textContent()).includes("[31m"));
  note("more", "");
  await sees("the last line", log);
  assert.ok(await isAtTheEnd());
  await look("task-live");
  for (const [screen, words] of [["board", "run-worker"], ["graph", "In progress"], ["timeline", "Worker 2"], ["report", "Nothing has merged"]]) {
    await open(screen);
    await sees(words);
    await look(`${screen}-live`);
  }

  await open("inbox");
  sh("touch $NOTES/hold $NOTES/go");
  await sees("Gates", run);
  assert.equal(await page.getByRole("button", { name: "Start a run" }).count(), 0);
  sh("rm $NOTES/hold");
  await sees("Which database?");
  assert.equal(await card("T-1").locator("button.primary").textContent(), "Answer");
  await page.getByLabel("Your reply on T-1").fill("Use SQLite");
  await press("Answer");
  await card("T-1").waitFor({ state: "detached" });

  // The page goes on looking, and the daemon stays stopped.
  sh("devrag daemon stop");
  await sees("the daemon is not running");
  await page.waitForResponse(/rpc\/status/);
  assert.equal(JSON.parse(sh("devrag --json daemon status || true")).data?.pid, undefined);
  await press("Start the daemon");

  // A stop interrupts the merge, which is no failure.
  sh("devrag config set review.by gates; git commit -q --allow-empty -m Meanwhile");
  sh(`devrag config set test.command 'test ! -e broken && while [ -e choice -a -e moved -a -e $NOTES/hold ]; do sleep 0.02; done'`);
  note("T-1", `rm broken; echo '<i>sqlite</i>' > choice; touch $NOTES/begun; await moved; report done '"cost_usd":0.4'`);
  await press("Start a run");
  await until(() => sh("ls $NOTES").includes("begun"));
  sh("touch moved; git add moved; git commit -qm Moved; touch $NOTES/hold $NOTES/moved");
  await sees("Merge queue", run);
  await press("Stop the run");
  await sees("was stopped", run);
  await open("timeline");
  await page.getByRole("link", { name: /T-1: merge.*interrupted/ }).waitFor();
  assert.equal(await page.getByRole("link", { name: /merge.*failed/ }).count(), 0);
  await look("timeline");

  sh("rm $NOTES/hold");
  create("Meets a limit", "report limit");
  await open("inbox");
  await press("Start a run");
  await sees("usage limit until", run);
  await until(() => task("T-1").status === "done");
  await open("timeline");
  await sees("Worker 1");
  await open("inbox");
  await press("Stop the run");
  await sees("was stopped", run);
  sh("devrag run --no-wait || true");
  await sees("has paused", run);
  await sees("limit", run);
  await sees("Continue with no budget", run);

  await open("task/T-1");
  await sees("failed the gates");
  await sees("Answered");
  assert.equal(await page.locator("h1").textContent(), `T-1 ${TITLE}`);
  assert.equal(await page.locator("main img, main b, main i").count(), 0);
  await look("task-done");
});
