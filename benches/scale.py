"""loopctl with many jobs, many attempts and many files."""

import statistics
import subprocess
import time
from collections.abc import Callable
from datetime import UTC, datetime

from harness import Bench, Site, cpu_seconds, milliseconds, spread, wait_until
from peers.workload import resident_mib
from tables import print_table

Row = tuple[str, str]
REPEATS = 30


def compare(first: Callable[[], object], second: Callable[[], object], repeats: int = REPEATS) -> str:
    pairs = [(milliseconds(first), milliseconds(second)) for _ in range(repeats + 1)][1:]
    ours, base = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    return f"{spread(ours)} ms against {spread(base)}: {statistics.median(ours) / statistics.median(base):.2f} times"


def idle_fleet(bench: Bench) -> list[Row]:
    site, seconds = bench.site(postgres=True), 45
    for number in range(10_000):
        site.job(f"job-{number}", top='schedule = "@yearly"')
    with site.serving() as pid:
        time.sleep(3)
        before = cpu_seconds(pid)
        time.sleep(seconds)
        share = (cpu_seconds(pid) - before) / seconds
        return [("10,000 idle jobs in one `serve`", f"{resident_mib(pid):.0f} MiB, {share:.2%} of a core")]


def burst(bench: Bench) -> list[Row]:
    site, jobs = bench.site(postgres=True), 1000
    slot = (time.time() + 10) // 60 * 60 + 60
    for number in range(jobs):
        site.job(
            f"job-{number}", top=f'schedule = "{datetime.fromtimestamp(slot, UTC).minute} * * * *"\ntimezone = "UTC"'
        )
    with site.serving("--concurrency", "16"):
        wait_until(lambda: site.ask("SELECT count(*) FROM attempts WHERE outcome = 'ok'")[0][0] >= jobs)
    starts = site.ask("SELECT min(started_at) FROM attempts GROUP BY job")
    late = statistics.quantiles([start.timestamp() - slot for (start,) in starts], n=100)
    return [
        (
            "1,000 jobs due in the same second, 16 at once",
            f"{len(starts)} ran; late by {late[49]:.2f} s at p50, {late[98]:.2f} s at p99",
        )
    ]


def with_history(bench: Bench, attempts: int) -> Site:
    site = bench.site(postgres=True)
    site.job("old")
    site.call("tick", "jobs")
    if attempts:
        site.ask(
            f"""INSERT INTO attempts SELECT job, role, n, outcome, started_at, ended_at, charged_usd, detail
                FROM attempts, generate_series(2, {attempts}) n;
                INSERT INTO wakes (job, at, decision, detail)
                SELECT job, at, decision, detail FROM wakes, generate_series(2, {attempts}) WHERE decision = 'dispatch';
                UPDATE jobs SET record = jsonb_set(record::jsonb, '{{lanes,own,attempt,number}}', '{attempts}')::text;
                ANALYZE; CHECKPOINT"""
        )
    return site


def long_history(bench: Bench) -> list[Row]:
    full, empty = with_history(bench, 1_000_000), with_history(bench, 0)
    wake = compare(lambda: full.call("tick", "jobs"), lambda: empty.call("tick", "jobs"))
    status = compare(lambda: full.call("status", "old"), lambda: empty.call("status", "old"))
    if full.json("status", "old")["attempts_total"] <= 1_000_000:
        raise SystemExit("the ticks made no attempts")
    return [("A wake with 1,000,000 attempts, against an empty ledger", wake), ("`status`, likewise", status)]


def many_files(bench: Bench) -> list[Row]:
    site = bench.site(postgres=False)
    for folder in range(100):
        (site.folder / "work" / f"{folder}").mkdir()
        for number in range(1000):
            (site.folder / "work" / f"{folder}" / f"{number}.md").touch()
    site.job("count", 'glob = "**/*.md"\nequals = 100000')
    find = ["find", str(site.folder / "work"), "-type", "f", "-name", "*.md"]
    figures = compare(
        lambda: site.call("check", "jobs/count.toml"),
        lambda: subprocess.run(find, stdout=subprocess.DEVNULL, check=True),
        10,
    )
    return [("A `glob` check over 100,000 files, against `find`", figures)]


def quiet_tick(bench: Bench) -> list[Row]:
    site = bench.site(postgres=False)
    site.job("later", top='schedule = "@yearly"')
    times = [milliseconds(lambda: site.call("tick", "jobs")) for _ in range(REPEATS + 1)][1:]
    return [("A `tick` with nothing due, as a whole process, on SQLite", f"{spread(times)} ms")]


def long_plan(bench: Bench) -> list[Row]:
    site = bench.site(postgres=False)
    (site.folder / "work" / "PLAN.md").write_text("".join(f"- [ ] Build part {n}\n" for n in range(5000)))
    tasks = "tasks = { plan = 'PLAN.md', verify = 'test -e $LOOPCTL_TASK' }\nagent.command = 'touch $LOOPCTL_TASK'"
    (site.folder / "jobs" / "plan.toml").write_text(f"workdir = '../work'\n{tasks}")
    times = [milliseconds(lambda: site.call("tick", "jobs")) for _ in range(11)][1:]
    if site.json("status", "plan")["verified"] != 11:
        raise SystemExit("a tick did not finish its task")
    return [("A `tick` that finishes one task of 5,000, on SQLite", f"{spread(times)} ms")]


def run(bench: Bench) -> None:
    measures = (quiet_tick, long_plan, many_files, long_history, burst, idle_fleet)
    print_table(["Measure", "Result"], [row for measure in measures for row in measure(bench)])
