#!/usr/bin/env python3
"""Times the pages of `loopctl ui` on a ledger of 1,000 jobs, one of which has 100,000 attempts.

    cargo build --release && benches/pages.py [--postgres URL]

The jobs and the first 100 attempts come from real runs. The other attempts and their wakes are
copies of those, with new numbers and times. A Postgres database must be empty, and needs psql.
"""

import argparse
import json
import os
import sqlite3
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

JOBS = 1_000
ATTEMPTS = 100_000
REAL_ATTEMPTS = 100
REQUESTS = 50
ROWS_AN_INSERT = 500

SMALL_JOB = """
stop.glob = "DONE"
agent.command = "echo working"
limits.max_iterations = {cap}
"""
LONG_JOB = f"""
stop = {{ command = "cat count 2>/dev/null || echo 0", at_least = {ATTEMPTS} }}
limits.max_iterations = {REAL_ATTEMPTS}
backoff.steps = ["10ms"]
[agent]
prompt = "Count."
command = '''
seq 200
[ $((LOOPCTL_ITERATION % 7)) != 0 ] || {{ echo "error 503, request $LOOPCTL_ITERATION" >&2; exit 1; }}
echo $LOOPCTL_ITERATION > count
'''
"""
PATHS = [
    "/",
    "/?page=20",
    "/api/jobs",
    "/jobs/long",
    "/jobs/long?before=51",
    f"/jobs/long/attempts/{ATTEMPTS}",
    "/jobs/long/attempts/1",
    "/api/jobs/long",
]


class Ledger:
    """Plain SQL on either kind of ledger."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.file = url.removeprefix("sqlite://") if url.startswith("sqlite://") else None

    def column(self, query: str) -> list[str]:
        if self.file is None:
            return self.psql(query).split("\0")[:-1]
        with closing(sqlite3.connect(self.file)) as database:
            return [value for (value,) in database.execute(query)]

    def execute(self, statements: list[str]) -> None:
        script = ";\n".join(["BEGIN", *statements, "COMMIT;"])
        if self.file is None:
            self.psql(script + "ANALYZE attempts; ANALYZE wakes; ANALYZE jobs;")
            return
        with closing(sqlite3.connect(self.file)) as database:
            database.executescript(script)

    def psql(self, script: str) -> str:
        command = ["psql", "-XqAt0", "-v", "ON_ERROR_STOP=1", self.url]
        script = f"SET search_path = loopctl; {script}"
        return subprocess.run(command, input=script, text=True, stdout=subprocess.PIPE, check=True).stdout


def literal(value: object) -> str:
    text = json.dumps(value) if isinstance(value, dict) else str(value)
    return "'" + text.replace("'", "''") + "'"


def inserts(target: str, rows: list[list[object]]) -> Iterator[str]:
    for start in range(0, len(rows), ROWS_AN_INSERT):
        values = ("(" + ", ".join(map(literal, row)) + ")" for row in rows[start : start + ROWS_AN_INSERT])
        yield f"INSERT INTO {target} VALUES {', '.join(values)}"


def moved(row: dict[str, Any], shift: timedelta, numbers: int) -> dict[str, Any]:
    """A copy with its times shifted, written as the ledger writes them, and its numbers raised."""
    copy = dict(row)
    for key in ["at", "started_at", "ended_at", "retry_at", "began_at"]:
        if row.get(key):
            moment = datetime.fromisoformat(row[key]) + shift
            copy[key] = moment.isoformat(timespec="milliseconds").replace(".000+", "+")
    for key in ["number", "iteration", "attempt", "value"]:
        if row.get(key) is not None:
            copy[key] = row[key] + numbers
    return copy


def lengthen(ledger: Ledger) -> None:
    """Repeats the long job's history, back in time, until it has all its attempts."""
    attempts = [
        json.loads(row) for row in ledger.column("SELECT detail FROM attempts WHERE job = 'long' ORDER BY number")
    ]
    *wakes, ending = [
        json.loads(row) for row in ledger.column("SELECT detail FROM wakes WHERE job = 'long' ORDER BY id")
    ]
    record = json.loads(ledger.column("SELECT record FROM jobs WHERE name = 'long'")[0])
    tail = ledger.column("SELECT output_tail FROM attempts WHERE job = 'long' AND number = 1")[0]

    laps, lap_time = ATTEMPTS // REAL_ATTEMPTS, timedelta(minutes=5)
    moves = [((lap + 1 - laps) * lap_time, lap * REAL_ATTEMPTS) for lap in range(laps)]
    attempts = [moved(attempt, *move) for move in moves for attempt in attempts]
    wakes = [moved(wake, *move) for move in moves for wake in wakes] + [ending]
    record["lanes"]["own"]["attempt"] = attempts[-1]
    record["round"] = moved(record["round"], *moves[0]) | {"attempts": ATTEMPTS}
    record["settings"]["limits"]["max_iterations"] = ATTEMPTS
    ledger.execute(
        [
            "DELETE FROM attempts WHERE job = 'long'",
            "DELETE FROM wakes WHERE job = 'long'",
            f"UPDATE jobs SET record = {literal(record)} WHERE name = 'long'",
            *inserts(
                "attempts (job, role, number, outcome, started_at, ended_at, detail, output_tail)",
                [
                    ["long", "work", a["number"], a["outcome"], a["started_at"], a["ended_at"], a, tail]
                    for a in attempts
                ],
            ),
            *inserts("wakes (job, at, decision, detail)", [["long", w["at"], w["decision"], w] for w in wakes]),
        ]
    )


def fill(loopctl: str, folder: Path, ledger: Ledger) -> None:
    (folder / "jobs").mkdir()
    for number in range(JOBS - 1):
        (folder / "jobs" / f"job-{number:04}.toml").write_text(SMALL_JOB.format(cap=50 if number % 10 else 1))
    (folder / "long.toml").write_text(LONG_JOB)
    subprocess.run([loopctl, "tick", folder / "jobs"], capture_output=True, check=True)
    run = subprocess.run([loopctl, "run", folder / "long.toml"], capture_output=True, text=True, check=False)
    if run.returncode != 3:
        raise SystemExit(f"the long job should have ended as exhausted:\n{run.stderr}")
    lengthen(ledger)


def time_pages(loopctl: str) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen([loopctl, "ui", "--listen", "0"], stderr=subprocess.PIPE, text=True) as ui:
        try:
            site = next(line for line in ui.stderr or [] if "listening on" in line).split()[-1]
            fleet = json.load(direct.open(site + "/api/jobs"))
            print(f"{len(fleet):,} jobs; the longest has {max(job['attempts'] for job in fleet):,} attempts\n")
            print("| Address | Median | Slowest | Size |\n|---|---|---|---|")
            for path in PATHS:
                times = []
                for _ in range(REQUESTS):
                    start = time.perf_counter()
                    size = len(direct.open(site + path).read())
                    times.append((time.perf_counter() - start) * 1000)
                print(f"| `{path}` | {statistics.median(times):.1f} ms | {max(times):.1f} ms | {size / 1000:,.0f} kB |")
        finally:
            ui.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--loopctl", default=str(Path(__file__).parent.parent / "target/release/loopctl"))
    parser.add_argument("--postgres", metavar="URL", help="an empty database to use in place of SQLite")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        ledger = Ledger(args.postgres or f"sqlite://{folder}/ledger.db")
        os.environ.update(LOOPCTL_LEDGER=ledger.url, LOOPCTL_STATE_DIR=f"{folder}/state", XDG_CONFIG_HOME=folder)
        os.environ.pop("LOOPCTL_UI_TOKEN", None)
        if json.loads(subprocess.check_output([args.loopctl, "status", "--json"])):
            raise SystemExit("the ledger already has jobs; give the benchmark an empty database")
        fill(args.loopctl, Path(folder), ledger)
        time_pages(args.loopctl)
        start = time.perf_counter()
        subprocess.run([args.loopctl, "report", "long"], stdout=subprocess.DEVNULL, check=True)
        print(f"\n`loopctl report`, which reads every attempt: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
