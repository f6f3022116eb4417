// A private folder, ledger and `loopctl ui` for one test.

import { execFileSync, spawn, spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

/** @param {string} name */
export function setting(name) {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set: start these tests with tests/browser/run`);
  return value;
}

/** `await NAME` waits for the test's `release`, and gives up with the sandbox. */
const PRELUDE = `N=$LOOPCTL_ITERATION
await() { until [ -e "$1.released" ]; do [ -e loop.toml ] || exit 1; sleep 0.05; done; }`;

export class Sandbox {
  folder = mkdtempSync(join(tmpdir(), "loopctl-"));
  /** @type {{cwd: string, env: Record<string, string>}} */
  options = { cwd: this.folder, env: { PATH: "/usr/bin:/bin", HOME: join(this.folder, "home"), TZ: "UTC" } };
  /** @type {import("node:child_process").ChildProcess[]} */
  children = [];

  /**
   * Writes loop.toml, with a shell script as its agent.
   * @param {{name?: string, settings: string, script: string, prompt?: string}} job
   */
  job({ name = "job", settings, script, prompt = "Do the work." }) {
    const agent = `[agent]\ncommand = "sh agent.sh"\nprompt = ${JSON.stringify(prompt)}`;
    this.write("agent.sh", `${PRELUDE}\n${script}\n`);
    this.write("loop.toml", `name = ${JSON.stringify(name)}\n${settings}\n${agent}\n`);
  }

  /**
   * @param {string} name
   * @param {string} content
   */
  write(name, content) {
    writeFileSync(join(this.folder, name), content);
    return join(this.folder, name);
  }

  /** Moves the ledger to a database of its own. */
  usePostgres() {
    const [server, database] = [setting("LOOPCTL_TEST_POSTGRES"), `test_${randomUUID().slice(0, 8)}`];
    execFileSync(join(setting("LOOPCTL_TEST_POSTGRES_BIN"), "psql"), [server, "-c", `CREATE DATABASE ${database}`]);
    this.options.env.LOOPCTL_LEDGER = new URL(database, server).href;
  }

  /** @param {string} line */
  sh(line) {
    const script = `loopctl() { "$0" "$@"; }; ${line}`;
    execFileSync("sh", ["-ec", script, setting("LOOPCTL")], { ...this.options, stdio: "pipe" });
  }

  /** Commits all that is in the folder, but for loopctl's own files. */
  gitInit() {
    this.write(".gitignore", "home\n*.released\n");
    this.sh("git init -q; git config user.name test; git config user.email test@example.invalid");
    this.sh("git add -A; git commit -qm Start");
  }

  /** @param {string} name */
  release(name) {
    this.write(`${name}.released`, "");
  }

  /** @param {string[]} args */
  loopctl(...args) {
    return spawnSync(setting("LOOPCTL"), args, { ...this.options, encoding: "utf8" });
  }

  /** @param {string[]} args */
  start(...args) {
    const child = spawn(setting("LOOPCTL"), args, { ...this.options, stdio: ["ignore", "ignore", "pipe"] });
    this.children.push(child);
    return { child, log: createInterface(child.stderr) };
  }

  /** @param {string[]} args */
  async ui(port = "0", ...args) {
    const { child, log } = this.start("ui", "--listen", `127.0.0.1:${port}`, ...args);
    for await (const line of log) {
      const site = line.match(/listening on (\S+)/)?.[1];
      if (site) return { child, site };
    }
    throw new Error("loopctl ui ended without listening");
  }

  async close() {
    const running = this.children.filter((child) => child.exitCode === null && child.signalCode === null);
    await Promise.all(running.map((child) => child.kill("SIGINT") && once(child, "exit")));
    rmSync(this.folder, { recursive: true });
  }
}
