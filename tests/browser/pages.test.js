// What only a browser can show: live updates, the script policy, the keyboard and narrow screens.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import { browser, inBrowser, shows } from "./browser.js";
import { Sandbox } from "./sandbox.js";

/** @typedef {import("playwright-core").Page} Page */

const MARKUP = `</pre></title><script>alert(1)</script><img src=x onerror=alert(2)><b class="planted">"'&amp;`;

/**
 * The second request starts only when the answer to the first is on the page.
 * @param {Page} page
 */
async function refreshed(page) {
  await page.waitForRequest((request) => request.resourceType() === "fetch");
  await page.waitForRequest((request) => request.resourceType() === "fetch");
}

/**
 * Runs a job, with markup wherever it can go, until it is blocked.
 * @param {Sandbox} sandbox
 */
function runMarkup(sandbox) {
  const name = `<img src=x onerror=alert(3)> "a?b#c%d"`;
  sandbox.write("markup", `${"wide".repeat(100)}\n${MARKUP}\n`);
  sandbox.job({
    name,
    prompt: MARKUP,
    settings: `stop = { glob = "*.part", at_least = 5, contains = [${JSON.stringify(MARKUP)}] }`,
    script: `cat markup; cp markup $N.part; [ $N = 1 ] || { cat markup >&2; exit 77; }`,
  });
  assert.equal(sandbox.loopctl("run").status, 5);
  return name;
}

inBrowser("a running job is followed to its end, without a reload", async (sandbox, page) => {
  sandbox.job({ settings: `stop = { glob = "*.part", at_least = 2 }`, script: "await $N; touch $N.part" });
  const { site } = await sandbox.ui();
  await page.goto(site);
  await shows(page, "h1", "No jobs yet");
  sandbox.start("run");
  await page.getByRole("link", { name: "job", exact: true }).click();
  await shows(page, "#attempts-1", "running");
  await shows(page, ".figures", "0 of 2");
  let loads = 0;
  page.on("load", () => loads++);

  sandbox.release("1");
  await shows(page, ".figures", "1 of 2");
  await shows(page, "#attempts-2", "running");
  sandbox.release("2");
  await shows(page, "h1", "done");
  assert.equal(await page.title(), "job is done · loopctl");
  assert.equal(await page.locator(".chart circle").count(), 3);
  assert.deepEqual(await page.locator("#attempts .number").allTextContents(), ["2", "1"]);
  assert.equal(loads, 0);
});

inBrowser("an update keeps the scroll position and the focus", async (sandbox, page) => {
  sandbox.job({
    settings: `stop = { glob = "*.part", at_least = 40 }`,
    script: "[ $N -lt 30 ] || await $N; touch $N.part",
  });
  sandbox.start("run");
  await page.goto(`${(await sandbox.ui()).site}/jobs/job`);
  await shows(page, "#attempts-30", "running");
  const link = page.locator("#attempts-10 a");
  await link.focus();
  const place = await link.boundingBox();
  assert.ok((await page.evaluate(() => scrollY)) > 500);

  sandbox.release("30");
  await shows(page, "#attempts-31", "running");
  assert.ok(await link.evaluate((link) => link === document.activeElement));
  const moved = ((await link.boundingBox())?.y ?? NaN) - (place?.y ?? NaN);
  assert.ok(Math.abs(moved) <= 1, `the row moved by ${moved} pixels`);
});

inBrowser("output is followed, and holds still while someone scrolls back", async (sandbox, page) => {
  sandbox.job({
    settings: `stop.glob = "DONE"`,
    script: "for part in a b c; do seq -f $part%g 200; await $part; done",
  });
  sandbox.start("run");
  await page.goto(`${(await sandbox.ui()).site}/jobs/job/attempts/1`);
  const log = page.locator("#log");
  const below = () => log.evaluate((log) => log.scrollHeight - log.scrollTop - log.clientHeight);
  await shows(page, "#log", "a200");
  sandbox.release("a");
  await shows(page, "#log", "b200");
  assert.ok((await below()) < 2);

  await log.evaluate((log) => (log.scrollTop = 100));
  assert.ok(await page.locator(".held").isHidden());
  sandbox.release("b");
  await refreshed(page);
  assert.equal(await log.evaluate((log) => log.scrollTop), 100);
  await page.locator(".held").waitFor();
  await log.press("End");
  await shows(page, "#log", "c200");
  assert.ok(await page.locator(".held").isHidden());
});

inBrowser("markup stays text on every page, also after an update", async (sandbox, page) => {
  const name = runMarkup(sandbox);
  const isInert = async () => assert.equal(await page.locator("main :is(script, img, .planted)").count(), 0);
  await page.goto((await sandbox.ui()).site);
  await isInert();
  await page.getByRole("link", { name }).click();
  await shows(page, "#errors", MARKUP);
  assert.equal(await page.title(), `${name} is blocked · loopctl`);
  await isInert();
  await page.locator("#attempts-2 a").click();
  await refreshed(page);
  for (const part of ["#log", "#prompt", "#error"]) await shows(page, part, MARKUP);
  await isInert();
});

test("the policy stops a script that did get into a page", async (t) => {
  const [sandbox, page] = [new Sandbox(), await browser.newPage()];
  t.after(() => page.close().then(() => sandbox.close()));
  await page.goto((await sandbox.ui()).site);
  await assert.rejects(page.addScriptTag({ content: "document.title = 'ran'" }), /Content.Security.Policy/i);
  assert.notEqual(await page.title(), "ran");
});

inBrowser("the HTML report is styled and complete with no server", async (sandbox, page) => {
  const html = sandbox.loopctl("report", runMarkup(sandbox), "--format", "html").stdout;
  let requests = 0;
  page.on("request", () => requests++);
  await page.goto(pathToFileURL(sandbox.write("report.html", html)).href);
  await shows(page, "#errors", MARKUP);
  assert.equal(await page.locator("script, img, .planted").count(), 0);
  assert.equal(await page.locator("main").evaluate((main) => getComputedStyle(main).display), "grid");
  assert.ok(((await page.locator(".chart .line").boundingBox())?.height ?? 0) > 20);
  assert.equal(requests, 1);
});

inBrowser(
  "no page is wider than a phone",
  async (sandbox, page) => {
    const job = `/jobs/${encodeURIComponent(runMarkup(sandbox))}`;
    const { site } = await sandbox.ui();
    for (const path of ["/", job, `${job}/attempts/2`, `/jobs/${"wide".repeat(40)}`]) {
      await page.goto(site + path);
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), path);
    }
  },
  { viewport: { width: 320, height: 640 }, colorScheme: "dark" },
);

inBrowser(
  "the keyboard alone copies the command that is due",
  async (sandbox, page) => {
    sandbox.job({ settings: `stop.glob = "DONE"`, script: "exit 77" });
    sandbox.loopctl("run");
    await page.goto(`${(await sandbox.ui()).site}/jobs/job`);
    // To the link that skips the header, through it, past the link to the question, and on to the button.
    for (const key of ["Tab", "Enter", "Tab", "Tab", "Enter"]) await page.keyboard.press(key);
    await shows(page, ".copy", "Copied");
    assert.equal(await page.evaluate(() => navigator.clipboard.readText()), "loopctl answer job retry");
  },
  { permissions: ["clipboard-read", "clipboard-write"] },
);

inBrowser("a page says when it is out of date, and recovers", async (sandbox, page) => {
  const { site, child } = await sandbox.ui();
  await page.goto(site);
  child.kill("SIGINT");
  await once(child, "exit");
  await shows(page, "#outage", "loopctl does not answer");
  await sandbox.ui(new URL(site).port);
  await page.locator("#outage").waitFor({ state: "hidden" });
});

inBrowser(
  "with a token, the browser's own sign-in covers the updates",
  async (sandbox, page) => {
    sandbox.job({ settings: `stop.glob = "DONE"`, script: "touch DONE" });
    await page.goto((await sandbox.ui("0", "--token", "open-sesame")).site);
    sandbox.loopctl("run");
    await shows(page, "#jobs", "done");
  },
  { httpCredentials: { username: "anyone", password: "open-sesame" } },
);

inBrowser("the fleet holds still when a row moves to the top", async (sandbox, page) => {
  for (let number = 10; number < 50; number++) {
    sandbox.write(`${number}.toml`, `stop.glob = "${number}.toml"\nagent.command = "true"`);
  }
  sandbox.loopctl("tick", ".");
  await page.goto((await sandbox.ui()).site);
  await page.locator('[id="/jobs/25"]').evaluate((row) => row.scrollIntoView());
  const before = await page.evaluate(() => scrollY);
  assert.ok(before > 500);

  sandbox.loopctl("reopen", "25");
  await shows(page, "tbody tr:first-child", "25");
  assert.equal(await page.evaluate(() => scrollY), before);
});

inBrowser("a search keeps the chosen state", async (sandbox, page) => {
  sandbox.write("one-done.toml", `stop.glob = "*.toml"\nagent.command = "true"`);
  sandbox.write("one-blocked.toml", `stop.glob = "DONE"\nagent.command = "exit 77"`);
  sandbox.loopctl("tick", ".");
  await page.goto(`${(await sandbox.ui()).site}/?state=done`);
  await page.getByRole("searchbox").fill("one");
  await page.keyboard.press("Enter");
  await page.waitForURL(/q=one/);
  assert.deepEqual(await page.locator(".fleet .name").allTextContents(), ["one-done"]);
});

inBrowser(
  "on a phone, the banner of an outage covers nothing",
  async (sandbox, page) => {
    const { site, child } = await sandbox.ui();
    await page.goto(site);
    child.kill("SIGINT");
    await shows(page, "#outage", "loopctl does not answer");
    const [banner, top] = await Promise.all(["#outage", ".top"].map((part) => page.locator(part).boundingBox()));
    assert.ok(banner && top && banner.y + banner.height <= top.y);
  },
  { viewport: { width: 360, height: 640 } },
);

inBrowser("an open review stays with its task when the rows move", async (sandbox, page) => {
  sandbox.write("PLAN.md", "- [ ] a\n- [ ] b\n- [ ] c\n");
  sandbox.job({
    settings: `tasks = { plan = "PLAN.md", verify = 'test -e $LOOPCTL_TASK' }
review.command = 'echo "About $LOOPCTL_TASK."; echo SHIP'`,
    script: "[ $N != 3 ] || await $N; touch $LOOPCTL_TASK",
  });
  sandbox.start("run");
  await page.goto(`${(await sandbox.ui()).site}/jobs/job`);
  await shows(page, "#attempts-3", "running");
  await page.locator("summary", { hasText: "review 1 " }).click();

  sandbox.release("3");
  await shows(page, "h1", "done");
  assert.deepEqual(await page.locator("details[open] pre").allTextContents(), ["About a."]);
});

inBrowser("a job that awaits approval needs you, and a wait is not rounded down", async (sandbox, page) => {
  sandbox.write("PLAN.md", "- [ ] a\n");
  sandbox.write("plan.toml", `tasks = { plan = "PLAN.md", verify = "false", approve = true }\nagent.command = "true"`);
  sandbox.write("slow.toml", `stop.glob = "DONE"\nagent.command = "true"\nschedule = "every 110m"`);
  sandbox.loopctl("tick", ".");
  await page.goto((await sandbox.ui()).site);
  await shows(page, "h1", "1 job needs you");
  await shows(page, ".needed", "loopctl answer plan approve");
  assert.match((await page.locator('[id="/jobs/slow"]').textContent()) ?? "", /in 1h (49|50)m/);
});
