"""What the defaults that keep a night safe cost: confinement at each command's start, and the gate on what lands."""

import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from datetime import datetime
from pathlib import Path

from tables import print_table

ROUNDS = int(os.environ.get("ROUNDS", "5"))
MOST_PARTS = 16
FILES, LINES = 5000, 100
IDENTITY = {
    f"GIT_{who}_{what}": "bench@example.invalid" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
}


def call(home: Path, *command: str | Path, **env: str) -> tuple[float, str]:
    """The milliseconds that it took, and what it printed."""
    began = time.perf_counter()
    env = {"PATH": "/usr/bin:/bin", "HOME": str(home), **IDENTITY, **env}
    done = subprocess.run(command, cwd=home / "project", env=env, check=True, capture_output=True, text=True)
    return (time.perf_counter() - began) * 1000, done.stdout


def start_ms(binary: Path, home: Path, level: str) -> float:
    """One more part in `[stop]` is one more command."""

    def check_ms(commands: int) -> float:
        parts = ", ".join(f'{{ command = ["true", "{number}"] }}' for number in range(commands))
        (home / "project/loop.toml").write_text(
            f'sandbox.level = "{level}"\nagent.command = "true"\nstop.all = [{parts}]\n'
        )
        return statistics.median(call(home, binary, "check")[0] for _ in range(ROUNDS))

    return (check_ms(MOST_PARTS) - check_ms(2)) / (MOST_PARTS - 2)


def gate_ms(binary: Path, home: Path) -> tuple[float, float]:
    """The gate's time, from the first to the last of its git calls in git's own trace, and that of `git diff`."""
    project, dice = home / "project", random.Random(1)
    for number in range(FILES):
        file = project / f"src/{number // 100}/{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(f"value_{line} = compute({dice.getrandbits(64)}, 'text')\n" for line in range(LINES)))
    (project / "loop.toml").write_text(
        "git.worktree = true\nstop.glob = 'DONE'\n"
        "agent.command = \"find src -name '*.py' | xargs sed -i '1~10s/compute/work_out/'; touch DONE\"\n"
    )
    call(home, "sh", "-c", "git init -q && git add . && git -c gc.auto=0 commit -qm Begin")
    call(home, binary, "run", GIT_TRACE2_EVENT=str(home / "trace"))
    starts = [event for event in map(json.loads, (home / "trace").open()) if event["event"] == "start"]
    first = next(place for place, event in enumerate(starts) if "--objects" in event["argv"])
    after = next(event for event in starts[first:] if "status" in event["argv"])
    seconds = [datetime.fromisoformat(event["time"]).timestamp() for event in (starts[first], after)]
    diff = call(home, "sh", "-c", "git diff HEAD loopctl/project > /dev/null")[0]
    return (seconds[1] - seconds[0]) * 1000, diff


def run(binary: Path) -> None:
    # Not in /tmp, which stays writable, so that the hidden paths cost what they do in a real home folder.
    with tempfile.TemporaryDirectory(prefix=".loopctl-bench-", dir=Path.home()) as scratch:
        home = Path(scratch, "starts")
        for folder in ["project", ".ssh", ".aws", ".gnupg", ".config/gh", ".cargo/registry", *map(str, range(60))]:
            (home / folder).mkdir(parents=True)
        off, basic = (start_ms(binary, home, level) for level in ("off", "basic"))
        print_table(
            ["ms a command, unconfined", "Under `basic`", "Added"], [[f"{ms:.1f}" for ms in (off, basic, basic - off)]]
        )
        times = [gate_ms(binary, Path(scratch, str(number))) for number in range(ROUNDS)]
    gate, diff = (statistics.median(column) for column in zip(*times, strict=True))
    print_table(
        ["Files", "ms for the gate", "ms for `git diff`", "Ratio"],
        [[f"{FILES:,}", f"{gate:.0f}", f"{diff:.0f}", f"{gate / diff:.2f}"]],
    )
