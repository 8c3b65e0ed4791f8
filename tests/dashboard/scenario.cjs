// What the scenarios share. dashboard.rs runs each in a repository of its own, with the page's URL.
// With SCREENSHOTS set to a folder, they leave pictures there, in both themes and at both widths.
const assert = require("node:assert/strict");
const { execSync } = require("node:child_process");
const { writeFileSync } = require("node:fs");
const { chromium } = require("playwright-core");

const sh = (command) => execSync(command, { encoding: "utf8", stdio: "pipe" }).trim();
const task = (id) => JSON.parse(sh(`devrag --json task show ${id}`)).data.task;
const note = (name, text) => writeFileSync(`${process.env.NOTES}/${name}`, text);

/** Creates a task whose worker is this script. */
function create(title, worker, options = "") {
  const { id } = JSON.parse(sh(`devrag --json task create '${title}' ${options}`)).data.task;
  note(id, worker);
  return id;
}

async function until(condition) {
  for (const deadline = Date.now() + 30_000; !(await condition()); ) {
    assert.ok(Date.now() < deadline, `it never held that ${condition}`);
    await new Promise((resume) => setTimeout(resume, 50));
  }
}

async function pictures(page, name) {
  for (const width of [400, 1280]) {
    await page.setViewportSize({ width, height: 800 });
    assert.ok(await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), `${name} is wider than ${width}`);
    for (const colorScheme of process.env.SCREENSHOTS ? ["dark", "light"] : []) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${width}-${colorScheme}.png`, fullPage: true, clip: { x: 0, y: 0, width, height: 1500 } });
    }
  }
}

async function scenario(steps) {
  const args = ["--disable-background-networking", "--disable-component-update", "--disable-sync"];
  const browser = await chromium.launch({ executablePath: sh("command -v chromium"), args });
  const [page, errors, url] = [await (await browser.newContext()).newPage(), [], process.argv[2]];
  try {
    page.on("pageerror", (error) => errors.push(error));
    await page.goto(url);
    await steps({
      page, url,
      open: (path) => page.goto(`${url}#/${path}`),
      sees: (text, within = page) => within.getByText(text).filter({ visible: true }).first().waitFor(),
      press: (name, within = page) => within.getByRole("button", { name }).first().click(),
      card: (id) => page.getByRole("article", { name: id, exact: true }),
      look: (name) => pictures(page, name),
    });
    assert.deepEqual(errors, []);
  } catch (error) {
    console.error(await page.locator("body").innerText(), errors);
    throw error;
  } finally {
    await browser.close();
  }
}

module.exports = { assert, create, note, scenario, sh, task, until };
