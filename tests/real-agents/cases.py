"""The cases that `run` puts each real CLI through. Start it through `run`, which isolates it."""

import html
import json
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from urllib.request import Request, urlopen

from clis import CLIS

PORT = 8099
MOCK_URL = f"http://127.0.0.1:{PORT}"
SITE = "http://127.0.0.1:7667"
LIMIT_SECONDS = 7200
DONE, EXHAUSTED, BLOCKED = 0, 3, 5


class Job:
    """One job with a home, a ledger and a mock of its own."""

    def __init__(self, binary: str, prefix: Path, name: str, cleanup: ExitStack):
        self.binary, self.prefix, self.name, self.cleanup = binary, prefix, name, cleanup
        self.cli = CLIS[name](MOCK_URL)
        # Codex will not keep its helpers in the temporary folder.
        self.root = Path(tempfile.mkdtemp(prefix=f"case-{name}-", dir=prefix))
        self.workdir, self.home = self.root / "job", self.root / "home"
        self.workdir.mkdir()
        self.home.mkdir()
        # The zone is not UTC, since Codex states a reset in local time without naming the zone.
        self.env = {"HOME": str(self.home), "PATH": f"{prefix}/bin:/usr/bin:/bin", "TZ": "Asia/Kolkata"}
        self.sections: dict[str, dict[str, object]] = {
            "stop": {"glob": "DONE"},
            "agent": {"prompt": "Create the file DONE.", **self.set_up(name)},
            "limits": {"max_iterations": 2},
            "backoff": {"steps": ["1m"]},
        }

    def set_up(self, name: str) -> dict[str, object]:
        """Points a CLI at the mock, and gives the keys that run it."""
        cli = CLIS[name](MOCK_URL)
        for path, content in cli.home_files.items():
            (self.home / path).parent.mkdir(exist_ok=True)
            (self.home / path).write_text(content)
        self.env.update(cli.env)
        # By its whole path, so that a broken installation cannot fall back on the machine's own.
        return {"cli": name, "program": str(self.prefix / "bin" / name), "timeout": "3m", **cli.agent}

    def git(self, *args: str) -> str:
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", *identity, *args], cwd=self.workdir, env=self.env, text=True)

    def model_replies(self, *replies: str) -> None:
        mock = [sys.executable, str(Path(__file__).with_name("mock_model_api.py")), "--port", str(PORT)]
        mock += ["--log", str(self.root / "requests.log"), *([] if self.cli.has_tools else ["--toolless"])]
        server = self.cleanup.enter_context(subprocess.Popen([*mock, *replies], stdout=subprocess.PIPE))
        self.cleanup.callback(server.kill)
        assert server.stdout and server.stdout.readline(), "the mock did not start"

    def write_job_file(self) -> None:
        # These JSON values are TOML too.
        lines = [
            f"{name}.{key} = {json.dumps(value)}\n"
            for name, keys in self.sections.items()
            for key, value in keys.items()
        ]
        (self.workdir / "loop.toml").write_text("".join(lines))

    def loopctl(self, *args: str, exits: int = 0) -> str:
        self.write_job_file()
        ran = subprocess.run(
            [self.binary, *args],
            cwd=self.workdir,
            env=self.env,
            capture_output=True,
            text=True,
            timeout=400,
            check=False,
        )
        assert ran.returncode == exits, f"loopctl {args[0]} exited {ran.returncode}\n{ran.stderr}{ran.stdout}"
        return ran.stdout

    def only_attempt(self, outcome: str) -> dict:
        history = json.loads(self.loopctl("history", "job", "--json"))
        assert [attempt["outcome"] for attempt in history] == [outcome], history
        return history[0]


def seconds_of_wait(attempt: dict) -> float:
    return (datetime.fromisoformat(attempt["retry_at"]) - datetime.fromisoformat(attempt["ended_at"])).total_seconds()


def done(job: Job) -> None:
    job.model_replies(*job.cli.work)
    job.loopctl("run", exits=DONE)
    attempt = job.only_attempt("ok")
    assert job.cli.tokens.items() <= attempt["tokens"].items(), attempt
    assert bool(attempt["cost_usd"]) == job.cli.reports_cost, attempt


def dead_key(job: Job) -> None:
    job.model_replies("401")
    job.loopctl("run", exits=BLOCKED)
    job.only_attempt("fatal")


def rate_limit(job: Job) -> None:
    job.model_replies("429:1")
    job.loopctl("tick")
    assert round(seconds_of_wait(job.only_attempt("transient"))) == 60


def limit(job: Job) -> None:
    job.model_replies(*["429:1"] * job.cli.retries, f"limit:{LIMIT_SECONDS}")
    job.loopctl("tick")
    wait = seconds_of_wait(job.only_attempt("limited"))
    assert LIMIT_SECONDS - 60 < wait < LIMIT_SECONDS + 300 if job.cli.states_reset else round(wait) == 60, wait


def unreachable(job: Job) -> None:
    job.loopctl("tick")
    job.only_attempt("transient")


def budget(job: Job) -> None:
    """The model would go on for ever, so only the budget that loopctl hands down ends the attempt."""
    job.sections["limits"]["max_cost"] = 0.005
    job.model_replies("shell:true")
    job.loopctl("run", exits=EXHAUSTED)
    attempt = job.only_attempt("cancelled")
    assert attempt["ended_by"] == "budget" and 0.005 <= attempt["cost_usd"] < 0.01, attempt


def token_budget(job: Job) -> None:
    """No CLI has a flag for tokens, so loopctl ends the attempt. The first three requests add up to about 13,000."""
    job.sections["limits"]["max_tokens"] = 10_000
    job.model_replies(*[f"shell:echo {step}; sleep 1" for step in range(20)], "ok")
    job.loopctl("run", exits=EXHAUSTED)
    attempt = job.only_attempt("cancelled")
    used = sum(count or 0 for count in attempt["tokens"].values())
    assert attempt["ended_by"] == "budget" and 10_000 <= used < 25_000, attempt


def repeats(job: Job) -> None:
    """The model would ask for one command for ever. Gemini and Qwen stop that themselves."""
    job.git("init", "--quiet")
    job.model_replies("shell:echo same line")
    job.loopctl("tick")
    assert job.only_attempt("failed")["ended_by"] == "repeats"
    assert "echo same line" in job.loopctl("prompt")


def fallback(job: Job) -> None:
    """Codex works while Claude Code's subscription is at its limit, and Claude Code finishes once that has lifted."""
    job.sections["limits"]["max_iterations"] = 3
    job.sections["agent"] |= {f"fallback.{key}": value for key, value in job.set_up("codex").items()}
    job.model_replies("limit:45", "shell:touch HALF", "ok", "shell:cp HALF DONE", "ok")
    job.loopctl("tick")
    job.loopctl("tick")
    while json.loads(job.loopctl("status", "job", "--json"))["agents_out"]:
        time.sleep(1)
    job.loopctl("run", exits=DONE)
    history = json.loads(job.loopctl("history", "job", "--json"))
    made = [(attempt["agent"], attempt["outcome"]) for attempt in history]
    assert made == [("claude", "limited"), ("codex", "ok"), ("claude", "ok")], history


def subscription(job: Job) -> None:
    """A key in the environment does not reach the CLI, nor what it starts."""
    job.env["ANTHROPIC_API_KEY"] = "billed"
    job.sections["agent"]["billing"] = "subscription"
    job.model_replies("shell:touch DONE", "ok")
    job.loopctl("run", exits=DONE)
    assert '"apiKeySource":"none"' in job.loopctl("logs", "job")


def timeout(job: Job) -> None:
    """On SIGINT, Claude Code still reports what it has spent."""
    job.sections["agent"]["timeout"] = "15s"
    job.model_replies("tool", "hang")
    job.loopctl("tick")
    assert job.only_attempt("timeout")["cost_usd"] > 0


def as_command(job: Job) -> None:
    """No preset: the last line of its JSON output gives the usage."""
    agent = job.sections["agent"]
    del agent["cli"], agent["model"]
    options = ["-p", "--output-format", "json", "--permission-mode", "acceptEdits", "--allowedTools", "Bash"]
    agent["command"] = [agent.pop("program"), *options]
    done(job)


def reviewed(job: Job) -> None:
    """It builds a task, and the other CLI reviews it: tries to write, sends it back once, and ships it."""
    del job.sections["stop"]
    job.sections["tasks"] = {"plan": "PLAN.md", "verify": "test -e DONE"}
    job.sections["review"] = job.set_up("codex" if job.name == "claude" else "claude")
    (job.workdir / "PLAN.md").write_text("- [ ] T1: Create the file DONE\n")
    job.git("init", "--quiet")
    job.git("add", "PLAN.md")
    job.git("commit", "--quiet", "--message=Plan")
    job.sections["git"] = {"worktree": True}
    first_review = ["shell:touch smuggled", "ok:It lacks a second line.\nNEEDS_WORK"]
    job.model_replies(*job.cli.work, *first_review, "shell:echo second >> DONE", "ok", "ok:Good.\nSHIP")
    job.loopctl("run", exits=DONE)
    reviews = json.loads(job.loopctl("tasks", "job", "T1", "--json"))["reviews"]
    rulings = [(review["verdict"], review["findings"]) for review in reviews]
    assert rulings == [("NEEDS_WORK", "It lacks a second line."), ("SHIP", "Good.")], reviews
    assert job.git("show", "loopctl/job:DONE").endswith("second\n")
    assert job.git("ls-tree", "--name-only", "loopctl/job").split() == ["DONE", "PLAN.md", "edited.txt"]


def sandboxed(job: Job) -> None:
    """In loopctl's sandbox it finishes a job and commits from a worktree, and the home folder is out of its reach."""
    job.git("init", "--quiet")
    job.git("commit", "--quiet", "--allow-empty", "--message=Start")
    job.git("config", "user.name", "test")
    job.git("config", "user.email", "test@example.invalid")
    # No key can be read in there, so the agent's commit only works if git is told not to sign it.
    job.git("config", "commit.gpgsign", "true")
    (job.home / ".ssh").mkdir()
    (job.home / ".ssh/id").write_text("marker")
    job.sections["git"] = {"worktree": True}
    job.sections["sandbox"] = {"network": True}
    reach = f"touch {job.home}/marker; cp {job.home}/.ssh/id key"
    commit = f"{reach}; cp edited.txt DONE && git add -A && git commit -qm Agent"
    job.model_replies(job.cli.work[0], f"shell:{commit}", "ok")
    job.loopctl("run", exits=DONE)
    job.only_attempt("ok")
    assert job.git("log", "--format=%s", "loopctl/job").split() == ["Agent", "Start"]
    assert job.git("ls-tree", "--name-only", "loopctl/job").split() == ["DONE", "edited.txt"]
    assert not (job.home / "marker").exists()


def confined(job: Job, worktree: bool = False) -> None:
    """With no option, it finishes a job, and can neither write to the home folder nor read a key."""
    job.git("init", "--quiet")
    job.git("commit", "--quiet", "--allow-empty", "--message=Start")
    (job.home / ".ssh").mkdir()
    (job.home / ".ssh/id").write_text("marker")
    job.sections["git"] = {"worktree": worktree}
    # Codex is left in its own sandbox, which hides nothing and cannot commit.
    is_codex = job.name == "codex"
    reach = f"touch {job.home}/marker; cat {job.home}/.ssh/id > seen"
    commit = "true" if is_codex else "git -c user.name=a -c user.email=a@example.invalid commit -q --allow-empty -m Agent"
    job.model_replies(job.cli.work[0], f"shell:{reach}; {commit} && cp edited.txt DONE", "ok")
    job.loopctl("run", exits=DONE)
    job.only_attempt("ok")
    seen = job.git("show", "loopctl/job:seen") if worktree else (job.workdir / "seen").read_text()
    assert (seen == "" or is_codex) and not (job.home / "marker").exists()


def confined_in_worktree(job: Job) -> None:
    confined(job, worktree=True)


def with_its_own_sandbox(job: Job) -> None:
    """The user's settings turn Claude Code's own sandbox on, which cannot start inside Landlock."""
    (job.home / ".claude").mkdir()
    (job.home / ".claude/settings.json").write_text(json.dumps({"sandbox": {"enabled": True}}))
    confined(job)


def reviewed_in_sandbox(job: Job) -> None:
    job.sections["sandbox"] = {"network": True}
    reviewed(job)


def as_a_new_user(job: Job) -> Callable[..., str]:
    """Makes a repository with no job file, and gives a function that types a command there."""
    job.git("init", "--quiet")
    job.git("config", "user.name", "test")
    job.git("config", "user.email", "test@example.invalid")
    job.git("add", "-A")
    job.git("commit", "--quiet", "--message=Start")
    defaults = job.home / ".config/loopctl/config.toml"
    defaults.parent.mkdir(parents=True)
    agent = job.set_up(job.name)
    defaults.write_text("".join(f"agent.{key} = {json.dumps(value)}\n" for key, value in agent.items()))

    def type_in(*args: str, keys: str = "") -> str:
        command = [job.binary, *args]
        ran = subprocess.run(command, cwd=job.workdir, env=job.env, input=keys, capture_output=True, text=True, check=False)
        print(f"$ loopctl {' '.join(args)}\n{ran.stderr}{ran.stdout}")
        assert ran.returncode == 0
        return ran.stdout

    return type_in


def wait_for(words: str, look: Callable[[], str]) -> str:
    deadline = time.monotonic() + 120
    while words not in (seen := look()):
        assert time.monotonic() < deadline
        time.sleep(2)
    return seen


def interview(job: Job) -> None:
    (job.workdir / "SPEC.md").write_text("A script that greets people.\n")
    type_in = as_a_new_user(job)
    options = ["The first argument", "The login name"]
    questions = [
        {"question": "Where does the name come from?", "options": options, "recommendation": options[0]},
        {"question": "Which language?", "options": ["English", "Welsh"], "recommendation": "English"},
    ]
    criterion = {"criterion": "It greets by name", "command": "sh greet.sh world | grep -x 'Hello, world'"}
    rewrite = {"spec": "# Greeting\n\n`greet.sh` greets its first argument.", "criteria": [criterion]}
    answers: list[object] = [{"questions": questions}, {"questions": []}, rewrite]
    replies = [f"ok:{json.dumps(answer)}" for answer in answers]
    job.model_replies("shell:touch written", *replies, "shell:echo 'echo Hello, $1' > greet.sh", "ok:Wrote greet.sh.")

    assert "fails today" in type_in("interview", "SPEC.md", keys="\ns\ny\ny\ny\n")
    assert not (job.workdir / "written").exists(), "the interview's agent could write"
    job.git("add", "-A")
    job.git("commit", "--quiet", "--message=Specify the greeting")
    assert "Ready to merge" in type_in("run")


def tutorial(job: Job) -> None:
    """The manual's first page, command by command."""
    (job.workdir / "greet.sh").write_text("echo Hello\n")
    (job.workdir / "test.sh").write_text("sh greet.sh world | grep -x 'Hello, world'\n")
    type_in = as_a_new_user(job)
    job.model_replies(
        "ok:NEEDS_HUMAN: Which language?\nOPTION: English\nOPTION: Welsh",
        "shell:echo 'echo Hello, $1' > greet.sh",
        "ok:Done.\nWARNING: An empty name is not handled.",
        "shell:echo '# Greets its first argument.' >> greet.sh",
        "ok:Added the comment.",
    )
    budget = ["--max-cost", "5"] if job.cli.reports_cost else []
    type_in("run", "-p", "Make greet.sh greet by name", "--until", "sh test.sh", "--worktree", *budget, "--detach")
    wait_for("Welsh", lambda: type_in("answer"))

    ui = [job.binary, "ui", "--answer", "--listen", SITE.removeprefix("http://")]
    server = subprocess.Popen(ui, env={**job.env, "LOOPCTL_ANSWER_TOKEN": "a-long-secret"}, stderr=subprocess.PIPE)
    job.cleanup.enter_context(server)
    job.cleanup.callback(server.kill)
    assert server.stderr and b"listening" in server.stderr.readline()
    with urlopen(SITE) as fleet:
        [question] = re.findall(r'href="(/jobs/[^"]+/questions/\w+)"', html.unescape(fleet.read().decode()))
    headers = {"Authorization": "Bearer a-long-secret", "Origin": SITE}
    urlopen(Request(SITE + question, b"answer=1", headers)).close()

    assert "An empty name" in wait_for("Ready to merge", lambda: type_in("report"))
    assert "+echo Hello" in type_in("diff")
    [again] = re.findall(r"runs it: .* && loopctl (.*)", type_in("redo", "--text", "Add a comment that says what it does."))
    type_in(*shlex.split(again))
    type_in("land")
    type_in("rm", "--yes")
    assert job.git("show", "HEAD:greet.sh") == "echo Hello, $1\n# Greets its first argument.\n"


EVERY_CLI = [done, dead_key, rate_limit, limit]
FURTHER = {
    "claude": [
        *[unreachable, budget, token_budget, repeats, fallback, subscription, timeout, as_command],
        *[reviewed, sandboxed, reviewed_in_sandbox, with_its_own_sandbox, interview, tutorial],
    ],
    "codex": [unreachable, repeats, reviewed, sandboxed, reviewed_in_sandbox, interview, tutorial],
    "gemini": [repeats, sandboxed],
    "opencode": [token_budget, repeats, sandboxed],
    "copilot": [repeats, sandboxed],
    "qwen": [token_budget, repeats, sandboxed],
    "ollama": [unreachable],
}
for name in ["claude", "codex", "gemini", "opencode", "copilot", "qwen"]:
    FURTHER[name] += [confined, confined_in_worktree]


def refuse_a_network() -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("refusing to start an agent where there is a network; use the scripts in tests/real-agents")


def main(binary: str, prefix: str, *selected: str) -> int:
    refuse_a_network()
    failures = 0
    for name, _, only in (selection.partition(":") for selection in selected):
        cases = [case for case in EVERY_CLI + FURTHER.get(name, []) if only in ("", case.__name__)]
        if not cases:
            sys.exit(f"{name} has no case {only}")
        for case in cases:
            started = time.monotonic()
            with ExitStack() as cleanup:
                job = Job(binary, Path(prefix), name, cleanup)
                try:
                    case(job)
                except (AssertionError, subprocess.TimeoutExpired):
                    failures += 1
                    print(f"FAILED {name}:{case.__name__}; see {job.root}\n{traceback.format_exc()}", flush=True)
                    continue
            print(f"ok     {name}:{case.__name__} ({time.monotonic() - started:.0f}s)", flush=True)
            shutil.rmtree(job.root, ignore_errors=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
