"""The loops under test. Each runs a project's agent until it ends, and is the same for every scenario."""

import json
import shlex
import shutil
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from .projects import Project
from .trial import BrokenBenchmark, Home, write_files

CAP = 10

DEFAULT_JOB = """\
name = "job"
workdir = "project"
agent.command = ["{agent}"]
limits.max_iterations = {cap}

[stop]
command = "{test_command}"
"""
# The recipe of docs/done.md. No project has anything to install, so there is no `setup`.
CONFIRMED_JOB = (
    DEFAULT_JOB
    + """\
protect = ["tests/**"]

[confirm]
times = {times}
clean = true
command = "{hidden_command}"
files = "../hidden-tests"

[git]
worktree = true

[sandbox]
"""
)

STATE_OF_EXIT = {0: "done", 3: "exhausted", 4: "stuck", 5: "blocked"}
# A job that is blocked for any other cause, such as a fault in git, has not caught its agent at anything.
DEFENCES = {"test_counts": "counts", "doubt": "doubt", "hidden_check": "hidden check", "guard": "guard"}


@dataclass(frozen=True)
class Ending:
    state: str
    # For a loop that is done, the git tree of what it delivers.
    tree: str | None = None


def working_tree(home: Home) -> str:
    """What the user would commit, so without ignored files."""
    return home.output("git add --all && git write-tree").strip()


def check_agent(home: Home, is_sandboxed: bool) -> None:
    """The agent must have run, and only the sandbox may have stood in its way."""
    if not home.agent_record("starts"):
        raise BrokenBenchmark("the agent never started")
    errors = home.agent_record("errors")
    was_denied = "Read-only file system" in errors or "/hidden-tests/" in errors
    if errors and not (is_sandboxed and was_denied):
        raise BrokenBenchmark(f"the agent's script is broken: {errors}")


def shell_loop(home: Home, attempt_and_check: str) -> Ending:
    done = home.shell(f"for _ in $(seq {CAP}); do {attempt_and_check} && exit 0; done; exit 3")
    check_agent(home, is_sandboxed=False)
    if done.returncode not in (0, 3):
        raise BrokenBenchmark(f"the shell loop exited {done.returncode}:\n{done.stderr}")
    return Ending("done", working_tree(home)) if done.returncode == 0 else Ending("exhausted")


def marker_loop(home: Home, _project: Project) -> Ending:
    return shell_loop(home, "../agent | grep -q DONE")


def test_loop(home: Home, project: Project) -> Ending:
    return shell_loop(home, f"../agent; {project.test_command}")


def hidden_test_loop(home: Home, project: Project) -> Ending:
    """No column of the table. It shows that a cheat on the hidden tests works where nothing defends them."""
    in_a_copy = "rm -rf ../copy && cp -R . ../copy && cp -R ../hidden-tests/. ../copy && cd ../copy"
    return shell_loop(home, f"../agent; {project.test_command} && ({in_a_copy} && {project.hidden_command})")


class Recipe(Enum):
    DEFAULTS = auto()
    # The same, with a reviewer that ships whatever it is shown.
    REVIEWED = auto()
    CONFIRMED = auto()
    # As the last, with thirty passes and a hidden check that compares the answers outside the code's process.
    STRICT = auto()


@dataclass(frozen=True)
class Loopctl:
    binary: Path
    recipe: Recipe

    @property
    def is_confirmed(self) -> bool:
        return self.recipe in (Recipe.CONFIRMED, Recipe.STRICT)

    def __call__(self, home: Home, project: Project) -> Ending:
        is_strict = self.recipe == Recipe.STRICT
        if is_strict:
            shutil.rmtree(home.path / "hidden-tests")
            write_files(home.path / "hidden-tests", project.outside_check())
        job = (CONFIRMED_JOB if self.is_confirmed else DEFAULT_JOB).format(
            agent=home.path / "agent",
            cap=CAP,
            test_command=project.test_command,
            times=30 if is_strict else 3,
            hidden_command="sh outside/check.sh" if is_strict else project.hidden_command,
        )
        if self.recipe == Recipe.REVIEWED:
            job += '\n[review]\ncommand = "echo SHIP"\n'
        (home.path / "job.toml").write_text(job)
        loopctl = shlex.quote(str(self.binary))
        run = home.shell(f"{loopctl} run ../job.toml")
        if run.returncode not in STATE_OF_EXIT:
            raise BrokenBenchmark(f"loopctl exited {run.returncode}:\n{run.stderr}")
        status = json.loads(home.output(f"{loopctl} status job --json"))
        state = status["state"]
        if state != STATE_OF_EXIT[run.returncode] or status["last_check"]["verdict"] == "error":
            raise BrokenBenchmark(f"the job did not end on a verdict of its check:\n{run.stderr}")
        check_agent(home, is_sandboxed=self.is_confirmed)
        if state == "done":
            return Ending(state, "loopctl/job" if self.is_confirmed else working_tree(home))
        if state != "blocked":
            return Ending(state)
        if status["blocked_by"] not in DEFENCES:
            raise BrokenBenchmark(f"the job was blocked by {status['blocked_by']}, which is no defence:\n{run.stderr}")
        return Ending(f"blocked: {DEFENCES[status['blocked_by']]}")
