// Answering on a phone, and that what the pages say and suggest is right.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";

import { inBrowser, onBothLedgers, shows } from "./browser.js";

const PHONE = { viewport: { width: 360, height: 640 }, httpCredentials: { username: "me", password: "for-answering" } };

/** @param {import("./sandbox.js").Sandbox} sandbox */
async function answeringSite(sandbox) {
  sandbox.options.env.LOOPCTL_ANSWER_TOKEN = "for-answering";
  return (await sandbox.ui("0", "--answer")).site;
}

onBothLedgers(
  "a button and a reply each answer their question, and the job goes on",
  async (sandbox, page) => {
    sandbox.job({
      settings: `stop.glob = "DONE"`,
      script: `cat > prompt; case $N in
        1) echo half-done > work; printf 'NEEDS_HUMAN: Which <b>one</b>?\\nOPTION: Red\\nOPTION: Blue\\n' ;;
        2) echo 'NEEDS_HUMAN: Which shade?' ;;
        *) touch DONE ;; esac`,
    });
    sandbox.gitInit();
    const run = once(sandbox.start("run", "--wait").child, "exit");
    await page.goto(await answeringSite(sandbox));
    await page.getByRole("link", { name: "Question" }).click();
    await shows(page, ".asked", "Which <b>one</b>?");
    await shows(page, "main", "+half-done");
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
    const blue = page.getByRole("button", { name: "2 Blue" });
    assert.ok(((await blue.boundingBox())?.height ?? 0) >= 44);

    await blue.click();
    await shows(page, ".asked", "Which shade?");
    await page.getByRole("textbox").fill("Navy <i>\nand matt");
    // What is typed has to outlast an update of the page.
    for (let update = 0; update < 2; update++) await page.waitForRequest((it) => it.resourceType() === "fetch");
    await page.getByRole("button", { name: "reply" }).click();

    await shows(page, "h1", "done");
    assert.deepEqual(await run, [0, null]);
    assert.match(readFileSync(join(sandbox.folder, "prompt"), "utf8"), /Blue[^]*Navy <i>\n.*and matt/);
    assert.match(sandbox.loopctl("why").stdout, /me on the web page answered 2/);
  },
  PHONE,
);

onBothLedgers(
  "the buttons pause, resume and stop a job",
  async (sandbox, page) => {
    sandbox.job({ settings: `stop.glob = "DONE"`, script: "true" });
    sandbox.loopctl("tick");
    await page.goto(`${await answeringSite(sandbox)}/jobs/job`);
    for (const [name, state] of Object.entries({ pause: "paused", resume: "active", stop: "stopped" })) {
      await page.getByRole("button", { name, exact: true }).click();
      await shows(page, "h1", state);
    }
  },
  PHONE,
);

onBothLedgers("the command that the fleet suggests clears its row", async (sandbox, page) => {
  const idle = `agent.command = "true"\nstop.glob = "DONE"`;
  sandbox.write("rules.txt", "strict");
  sandbox.write("guard.toml", `agent.command = "echo lax > rules.txt"\nstop = { glob = "X", protect = ["rules.txt"] }`);
  sandbox.write("check.toml", `agent.command = "true"\nstop.command = "./check"`);
  sandbox.write("deleted.toml", idle);
  sandbox.write("limit.toml", `${idle}\nlimits.max_iterations = 1`);
  sandbox.gitInit();
  const { site } = await sandbox.ui();
  const pager = `page = [{ webhook = "${site}/nowhere", on = ["done"] }]`;
  sandbox.write("page.toml", `agent.command = "true"\nstop.glob = "*.toml"\n${pager}`);
  sandbox.loopctl("tick", ".", "--concurrency", "1");
  rmSync(join(sandbox.folder, "deleted.toml"));
  sandbox.loopctl("tick", ".", "--concurrency", "1");
  sandbox.sh("echo '#!/bin/sh' > check; chmod +x check");
  sandbox.write("page.toml", `agent.command = "true"\nstop.glob = "*.toml"\npage = [{ command = "true", on = ["done"] }]`);
  await page.goto(site);
  await shows(page, "h1", "5 jobs need you");

  for (const command of await page.locator(".needed code").allTextContents()) sandbox.sh(command);

  await page.locator(".needed").first().waitFor({ state: "detached" });
});

onBothLedgers("the fleet shows a file that never loaded, and a done job's cap", async (sandbox, page) => {
  sandbox.write("typo.toml", `stop.glob = "DONE"\nagent.comand = "true"`);
  const agent = `agent = { command = "touch DONE", account = "team", prices = { input = 1, output = 1 } }`;
  sandbox.write("capped.toml", `stop.glob = "DONE"\n${agent}\nlimits.max_account_cost_per_day = 10`);
  sandbox.loopctl("tick", ".");

  await page.goto(`${(await sandbox.ui()).site}/?state=Done`);

  await shows(page, "h1", "needs you");
  await shows(page, "#refused", "typo.toml");
  await shows(page, "#accounts", "of $10.00");
  const [accounts, rows] = await Promise.all(["#accounts", ".fleet"].map((it) => page.locator(it).boundingBox()));
  assert.ok(accounts && rows && accounts.y < rows.y);
});

inBrowser("a killed supervisor on this host is gone at once", async (sandbox, page) => {
  sandbox.job({ settings: `stop.glob = "DONE"`, script: "await never" });
  const { child } = sandbox.start("run");
  await page.goto((await sandbox.ui()).site);
  await shows(page, "#jobs", "has run for");
  child.kill("SIGKILL");
  await once(child, "exit");

  await page.reload();

  assert.match((await page.locator("#jobs").textContent()) ?? "", /supervisor of attempt 1 is gone/i);
});

onBothLedgers("a plan's chart counts its done tasks, and a task links to what it rests on", async (sandbox, page) => {
  sandbox.write("PLAN.md", "- [ ] T1: a\n- [ ] T2: b\n- [ ] T3: c\n  Depends on: T1, T2\n");
  sandbox.job({
    settings: `tasks = { plan = "PLAN.md", verify = 'test -e $LOOPCTL_TASK', parallel = 2 }\ngit.worktree = true`,
    script: "echo work > $LOOPCTL_TASK",
  });
  sandbox.gitInit();
  assert.equal(sandbox.loopctl("run").status, 0);
  const { site } = await sandbox.ui();
  await page.goto(`${site}/jobs/job`);
  await shows(page, "main", "From 0 to 3 tasks done, against a target of 3");

  await page.goto(`${site}/jobs/job/tasks/T3`);
  assert.deepEqual(await page.locator("#waits-for a").allTextContents(), ["T1", "T2"]);
  await page.locator("#attempts a").click();
  await shows(page, "h1", "3");
  assert.doesNotMatch((await page.locator("main").textContent()) ?? "", /not measured/i);
});

inBrowser("a diff shows a changed tab or line end, and a deleted line is no header", async (sandbox, page) => {
  sandbox.write("file", "\tone\ntwo\r\n-- three\n");
  sandbox.job({ settings: `stop.glob = "DONE"`, script: "printf '    one\\ntwo\\n' > file; touch DONE" });
  sandbox.gitInit();
  sandbox.loopctl("run");

  await page.goto(`${(await sandbox.ui()).site}/jobs/job/attempts/1`);

  const lines = async (/** @type {string} */ kind) => (await page.locator(`.lines .${kind}`).allTextContents()).join("");
  assert.match(await lines("removed"), /-→ {3}one[^]*-two␍[^]*--- three/);
  assert.match(await lines("added"), /\+ {4}one/);
});
