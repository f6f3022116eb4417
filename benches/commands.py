"""Times every command that reads or steers a job, and every page, on a small job and a large one."""

import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tables import print_table

REPEATS = 5


@dataclass(frozen=True)
class Size:
    tasks: int
    files_a_task: int
    tests: int


SMALL, LARGE = Size(tasks=2, files_a_task=3, tests=10), Size(tasks=10, files_a_task=500, tests=50_000)

AGENT = """
mkdir -p src/$LOOPCTL_TASK
awk -v folder=src/$LOOPCTL_TASK 'BEGIN {{
    for (file = 0; file < {files}; file++) {{
        name = folder "/module_" file ".py"
        for (line = 0; line < 40; line++) print "value_" line " = compute(" file ", \\"" folder "\\")" > name
        close(name)
        print "wrote " name
    }}
}}'
"""
JOB = """
name = "job"
tasks = {{ plan = "PLAN.md", verify = "test -d src/$LOOPCTL_TASK" }}
stop.command = "cat {suite}"
agent.command = "sh {agent}"
git.worktree = true
"""
READING = [
    "validate",
    "check",
    "prompt",
    "status",
    "status job",
    "answer",
    "history",
    "why",
    "cost",
    "logs",
    "tasks",
    "tasks job T0",
    "diff",
    "diff --stat",
    "diff --task T0",
    "report",
    "report --format html",
    "tell job words",
    "tick",
    "prune --older-than 90d",
]
PAGES = ["/", "/jobs/job", "/jobs/job/tasks/T0", "/jobs/job/attempts/1", "/api/jobs", "/api/jobs/job"]
# Each can be typed only once, in this order.
ENDING = ["land", "reopen", "pause", "resume", "run --once", "recover --yes", "stop", "rm --yes"]


def milliseconds(action: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        action()
        times.append((time.perf_counter() - began) * 1000)
    return statistics.median(times)


class Project:
    def __init__(self, binary: Path, scratch: Path, size: Size) -> None:
        self.binary, self.work = binary, scratch / "work"
        self.env = {"PATH": "/usr/bin:/bin", "HOME": str(scratch)}
        self.work.mkdir()
        (scratch / ".gitconfig").write_text("[user]\nname = bench\nemail = bench@example.invalid\n[gc]\nauto = 0\n")
        (scratch / "agent.sh").write_text(AGENT.format(files=size.files_a_task))
        passed = "".join(f"tests/test_{test // 100}.py::test_case_{test} PASSED\n" for test in range(size.tests))
        (scratch / "suite.txt").write_text(f"{passed}===== {size.tests} passed in 1.00s =====\n")
        (self.work / "PLAN.md").write_text("".join(f"- [ ] T{task}: Write modules\n" for task in range(size.tasks)))
        (self.work / "loop.toml").write_text(JOB.format(suite=scratch / "suite.txt", agent=scratch / "agent.sh"))
        subprocess.run(
            "git init -q; git add .; git commit -qm Begin", shell=True, cwd=self.work, env=self.env, check=True
        )

    def time(self, line: str, repeats: int) -> float:
        def once() -> None:
            command = [str(self.binary), *line.split()]
            ended = subprocess.run(command, cwd=self.work, env=self.env, capture_output=True, check=False)
            if ended.returncode != 0:
                raise RuntimeError(f"`{line}` exited {ended.returncode}: {ended.stderr.decode()[-1000:]}")

        return milliseconds(once, repeats)

    def time_pages(self) -> dict[str, float]:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        command: list[str | Path] = [self.binary, "ui", "--listen", "0"]
        with subprocess.Popen(command, env=self.env, stderr=subprocess.PIPE, text=True) as ui:
            try:
                site = next(line for line in ui.stderr or [] if "listening on" in line).split()[-1]

                def time_page(path: str) -> float:
                    return milliseconds(lambda: direct.open(site + path).read(), REPEATS)

                return {path: time_page(path) for path in PAGES}
            finally:
                ui.terminate()


def measure(binary: Path, size: Size) -> dict[str, float]:
    with tempfile.TemporaryDirectory(prefix="loopctl-bench-") as scratch:
        project = Project(binary, Path(scratch), size)
        times = {"run": project.time("run", 1)}
        times |= {line: project.time(line, REPEATS) for line in READING}
        times |= project.time_pages()
        return times | {line: project.time(line, 1) for line in ENDING}


def run(binary: Path) -> None:
    small, large = measure(binary, SMALL), measure(binary, LARGE)
    names = sorted(large, key=large.__getitem__, reverse=True)
    print_table(["ms", "Small", "Large"], [[f"`{name}`", f"{small[name]:.0f}", f"{large[name]:.0f}"] for name in names])
