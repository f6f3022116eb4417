"""How much sooner a plan of independent tasks is done when they run side by side."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from tables import print_table

TASKS = 24
AGENT_SECONDS = 2
WIDTHS = [1, 4, 8]
RUNS = 3
SUITE = "sleep 0.2; cat tests/*.sh 2>/dev/null | sh -e"
ADD_A_TEST = "mkdir -p tests; echo test -e $LOOPCTL_TASK.out > tests/test_$LOOPCTL_TASK.sh"


def run_plan(binary: Path, parallel: int, tasks: int, verify: str, also: str = "") -> tuple[float, int]:
    """The seconds until it is done, and how often `verify` ran."""
    with tempfile.TemporaryDirectory(prefix="loopctl-bench-") as scratch:
        work = Path(scratch, "work")
        work.mkdir()
        Path(scratch, ".gitconfig").write_text("[user]\nname = bench\nemail = bench@example.invalid\n")
        (work / "PLAN.md").write_text("".join(f"- [ ] T{task}: Write a file\n" for task in range(tasks)))
        (work / "loop.toml").write_text(
            f"tasks = {{ plan = 'PLAN.md', verify = 'echo >> {scratch}/runs; {verify}', parallel = {parallel} }}\n"
            f"agent.command = 'sleep {AGENT_SECONDS}; echo work > $LOOPCTL_TASK.out; {also}'\n"
            "git.worktree = true\n"
        )

        def run_there(*command: str | Path) -> str:
            env = {"PATH": "/usr/bin:/bin", "HOME": scratch}
            return subprocess.run(command, cwd=work, env=env, check=True, capture_output=True, text=True).stdout

        run_there("sh", "-c", "git init -q && git add . && git commit -qm Begin")
        began = time.monotonic()
        run_there(binary, "run")
        seconds = time.monotonic() - began
        landed = run_there("git", "ls-tree", "--name-only", "loopctl/work").count(".out")
        if landed != tasks:
            raise RuntimeError(f"the job is done, and its branch has {landed} of {tasks} files")
        return seconds, len(Path(scratch, "runs").read_text())


def run(binary: Path) -> None:
    own = "test -e $LOOPCTL_TASK.out"
    medians = {
        width: statistics.median(run_plan(binary, width, TASKS, own)[0] for _ in range(RUNS)) for width in WIDTHS
    }
    print_table(
        ["`parallel`", f"Seconds, median of {RUNS}", "Times sooner"],
        [[width, f"{seconds:.1f}", f"{medians[1] / seconds:.2f}"] for width, seconds in medians.items()],
    )

    _, runs = run_plan(binary, parallel=16, tasks=48, verify=SUITE, also=ADD_A_TEST)
    print(f"Runs of `verify` for each of 48 tasks, with 16 slots and one command for all: {runs / 48:.1f}")
