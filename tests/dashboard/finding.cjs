// Finding one's way among 10,000 tasks in chains of ten.
const { assert, note, scenario, sh, until } = require("./scenario.cjs");

function record(number) {
  const dependencies = [];
  if (number % 10 !== 1) dependencies.push({ depends_on_id: `ext-x${number - 1}`, type: "blocks" });
  if (number > 9600) dependencies.push({ depends_on_id: "ext-x9501", type: "parent-child" });
  const special = {
    5005: { title: "Resize product images", labels: ["gallery"] },
    9501: { title: "A wide epic", issue_type: "epic" },
    7770: { title: "Finished long ago", status: "closed" },
  };
  return JSON.stringify({ id: `ext-x${number}`, title: `Step ${number % 10} of a chain`, status: number % 50 === 0 ? "blocked" : "open", dependencies, ...special[number] });
}

scenario(async ({ page, open, sees, press, look }) => {
  note("issues.jsonl", Array.from({ length: 10_000 }, (_, at) => record(at + 1)).join("\n"));
  sh("devrag import $NOTES/issues.jsonl");
  await sees("more are on the board");
  await look("inbox-large");
  const [search, cards] = [page.getByLabel("Search tasks"), page.locator("a.card")];
  const showsOnly = (id) => until(async () => (await cards.locator(".id").allTextContents()).join() === id);
  const finds = (text, id) => search.fill(text).then(() => showsOnly(id));

  await page.keyboard.press("/");
  await page.keyboard.type("long finished");
  await showsOnly("T-7770");
  await page.setViewportSize({ width: 400, height: 800 });
  const { right, top } = await page.evaluate("document.querySelector('a.card').getBoundingClientRect().toJSON()");
  assert.ok(right <= 400 && top < 800);
  await look("board-search");
  await finds("5005", "T-5005");
  await finds("EXT-x4242", "T-4242");
  await finds("gallery", "T-5005");

  await cards.click();
  await page.locator("dl div", { hasText: "Needed by" }).getByText("T-5006").waitFor();
  await page.goBack();
  await sees("Resize product images", cards);
  assert.equal(await search.inputValue(), "gallery");
  await search.press("Escape");
  await sees("Show more");
  await look("board");
  await press("Show more", page.getByRole("region", { name: "To do" }));
  await until(() => cards.nth(25).evaluate((card) => card === card.ownerDocument.activeElement));

  const [nodes, links] = [page.locator(".node"), page.locator("path.need")];
  await page.keyboard.press("3");
  await sees("150 of 10,000 tasks");
  assert.equal(await links.count(), 135);
  await look("graph");
  await search.fill("images resize");
  await sees("1 of 1 task that the search finds");
  assert.deepEqual([await nodes.count(), await links.count(), await page.locator(".match").count()], [10, 9, 1]);
  await look("graph-search");
  await open("graph/T-9501");
  await sees("around T-9501");
  await page.getByRole("link", { name: /^25\d more before T-9501/ }).waitFor();
  await look("graph-epic");
  for (const [screen, words] of [["task/T-9501", "and 360 more"], ["report", "Needs you"], ["timeline", "No run yet"]]) {
    await open(screen);
    await sees(words, page.locator("main"));
    await look(`${screen.split("/")[0]}-large`);
  }
});
