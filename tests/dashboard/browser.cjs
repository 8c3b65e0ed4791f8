// Run by dashboard.rs, in its repository. The page is never reloaded: all that it shows must arrive live.
const assert = require("node:assert/strict");
const { execSync } = require("node:child_process");
const { chromium } = require("playwright-core");

const sh = (command) => execSync(command, { encoding: "utf8" }).trim();
const TITLE = '<img src=x onerror="document.title=1">';

(async () => {
  const args = ["--disable-background-networking", "--disable-component-update", "--disable-sync"];
  const browser = await chromium.launch({ executablePath: sh("command -v chromium"), args });
  try {
    const [page, errors] = [await browser.newPage(), []];
    page.on("pageerror", (error) => errors.push(error));
    const sees = (text) => page.getByText(text).first().waitFor();
    await page.goto(process.argv[2]);
    await sees("Nothing needs you");

    sh("devrag run --detach");
    await sees("<b>thinking</b>");
    sh("touch $NOTES/go");
    await sees("Which database?");
    await page.getByLabel("Your reply on T-1").fill("Use SQLite");
    await page.getByRole("button", { name: "Answer" }).click();
    await sees("Nothing needs you");

    sh("devrag daemon stop; devrag run --detach");
    await sees("+<i>sqlite</i>");
    const commit = sh("git for-each-ref --format='%(objectname:short=10)' refs/heads/task");
    await page.getByRole("button", { name: `Approve ${commit}` }).click();
    await sees("Nothing needs you");

    for (const [key, text] of [["4", "Worker 1"], ["3", TITLE], ["2", "Blocked"]]) {
      await page.keyboard.press(key);
      await sees(text);
    }
    await page.keyboard.press("j");
    await page.keyboard.press("Enter");
    await page.getByText("Attempt 1, work").first().click();
    await sees("<b>thinking</b>");
    assert.equal(await page.locator("h1").textContent(), `T-1 ${TITLE}`);
    assert.deepEqual([await page.locator("main img, main b, main i").count(), errors], [0, []]);
  } finally {
    await browser.close();
  }
})();
