// One Chromium for a file of tests, and a sandbox and a page for each.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { chromium } from "playwright-core";

import { Sandbox, setting } from "./sandbox.js";

/** @typedef {import("playwright-core").Page} Page */

/** Only a failing test waits this long. */
const DEADLINE_MS = 60_000;

/** @type {import("playwright-core").Browser} */
export let browser;
before(async () => {
  browser = await chromium.launch({ executablePath: setting("CHROMIUM"), args: ["--disable-gpu", "--disable-quic"] });
});
after(() => browser.close());

/**
 * Fails the test on a dialog, a script error, a breach of the policy, or a request to another host.
 * @param {string} name
 * @param {(sandbox: Sandbox, page: Page) => Promise<void>} body
 * @param {import("playwright-core").BrowserContextOptions} options
 */
export function inBrowser(name, body, options = {}) {
  test(name, async (t) => {
    const [sandbox, page] = [new Sandbox(), await browser.newPage(options)];
    t.after(() => page.close().then(() => sandbox.close()));
    /** @type {string[]} */
    const faults = [];
    page.setDefaultTimeout(DEADLINE_MS);
    page.on("dialog", (dialog) => (faults.push(`dialog ${dialog.message()}`), dialog.dismiss()));
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
    page.on(
      "request",
      (request) => /^(file:|http:\/\/127\.0\.0\.1:)/.test(request.url()) || faults.push(request.url()),
    );
    await body(sandbox, page);
    assert.deepEqual(faults, []);
  });
}

/**
 * @param {Page} page
 * @param {string} selector
 * @param {string} text
 */
export const shows = (page, selector, text) => page.locator(selector, { hasText: text }).first().waitFor();

/** @type {typeof inBrowser} */
export function onBothLedgers(name, body, options) {
  inBrowser(`${name}, on SQLite`, body, options);
  inBrowser(`${name}, on Postgres`, (sandbox, page) => (sandbox.usePostgres(), body(sandbox, page)), options);
}
