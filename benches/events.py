#!/usr/bin/env python3
"""Times a standing job from an event to its agent's start, and measures its CPU at rest. Linux only.

    benches/events.py target/release/loopctl

A watch is timed from the end of its debounce, a socket from the write of the line, and `send` from
the launch of that command. The agent is `date`, which prints the moment at which it ran.
"""

import argparse
import json
import os
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

DEBOUNCE = 0.05
TARGET_MS = 50
# Long enough for the last attempt to be recorded, and no divisor of the schedulers' polling periods.
BETWEEN_EVENTS = 0.23
PATIENCE = 30

JOB = f"""
name = "bench"
standing = true
limits.max_iterations_per_day = 100000
agent.command = ["sh", "-c", "date +%s.%N >> starts"]
trigger = [{{ watch = "in/*", debounce = "{DEBOUNCE * 1000:.0f}ms" }}, {{ socket = "in.sock" }}]
"""


def wait_until(what: str, holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        if time.monotonic() > deadline:
            raise SystemExit(f"gave up waiting for {what}")
        time.sleep(0.02)


@dataclass
class Scheduler:
    binary: Path
    folder: Path
    env: dict[str, str]
    pid: int

    def starts(self) -> list[float]:
        return [float(line) for line in (self.folder / "starts").read_text().splitlines()]

    # Each of these three causes an event, and gives the moment from which it is timed.

    def save(self) -> float:
        began = time.time()
        (self.folder / "in" / "file").write_text(str(began))
        return began + DEBOUNCE

    def post(self) -> float:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(self.folder / "in.sock"))
            began = time.time()
            connection.sendall(b'{"text": "go"}\n')
            if not json.loads(connection.makefile().readline())["ok"]:
                raise SystemExit("the socket refused the event")
        return began

    def send(self) -> float:
        began = time.time()
        subprocess.run([self.binary, "send", "bench", "go"], env=self.env, stdout=subprocess.DEVNULL, check=True)
        return began

    def latency_ms(self, cause: Callable[[], float]) -> float:
        time.sleep(BETWEEN_EVENTS)
        before = len(self.starts())
        began = cause()
        wait_until("the agent", lambda: len(self.starts()) > before)
        return (self.starts()[before] - began) * 1000

    def cpu_percent(self, seconds: float) -> float:
        time.sleep(1)
        before, began = cpu_seconds(self.pid), time.monotonic()
        time.sleep(seconds)
        return (cpu_seconds(self.pid) - before) / (time.monotonic() - began) * 100


def cpu_seconds(pid: int) -> float:
    """Of a process and its descendants, by their CPU clocks, which are finer than the ticks in /proc."""
    children = [int(child) for thread in Path(f"/proc/{pid}/task").iterdir() for child in children_of(thread)]
    # The number that clock_getcpuclockid(3) gives.
    clock = (~pid << 3) | 2
    return time.clock_gettime(clock) + sum(map(cpu_seconds, children))


def children_of(thread: Path) -> list[str]:
    try:
        return (thread / "children").read_text().split()
    except (FileNotFoundError, ProcessLookupError):
        return []


@contextmanager
def running(binary: Path, command: str) -> Iterator[Scheduler]:
    with tempfile.TemporaryDirectory(prefix="loopctl-") as scratch:
        folder, log = Path(scratch) / "job", Path(scratch) / "log"
        (folder / "in").mkdir(parents=True)
        (folder / "starts").touch()
        (folder / "loop.toml").write_text(JOB)
        env = {"PATH": os.environ["PATH"], "HOME": scratch}
        with log.open("w") as output:
            process = subprocess.Popen([binary, command], cwd=folder, env=env, stdout=output, stderr=output)
        try:
            wait_until("the triggers", lambda: "watching" in log.read_text() and "listening" in log.read_text())
            yield Scheduler(binary, folder, env, process.pid)
        finally:
            process.terminate()
            process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--events", type=int, default=40, help="for each trigger and scheduler (default: 40)")
    parser.add_argument("--rest", type=float, default=60, help="seconds of rest to measure (default: 60)")
    args = parser.parse_args()
    if args.events < 2 or args.rest <= 0:
        parser.error("measure at least 2 events, and some rest")

    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, SQLite; the target is under {TARGET_MS} ms")
    for command in ["run", "serve"]:
        with running(args.binary.resolve(), command) as scheduler:
            for trigger, cause in [("watch", scheduler.save), ("socket", scheduler.post), ("send", scheduler.send)]:
                times = [scheduler.latency_ms(cause) for _ in range(args.events)]
                median, p95 = statistics.median(times), statistics.quantiles(times, n=20, method="inclusive")[-1]
                print(f"{command:5} {trigger:6} median {median:6.1f} ms, p95 {p95:6.1f} ms, max {max(times):6.1f} ms")
            print(f"{command:5} at rest {scheduler.cpu_percent(args.rest):.3f}% of a core, over {args.rest:g} s")


if __name__ == "__main__":
    main()
