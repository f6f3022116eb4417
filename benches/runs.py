"""How often each usual kind of job runs its check, and its reviewer, for one honest attempt."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from tables import print_table

CHECK = "echo >> $HOME/runs; python3 -B -m unittest"
FILES = {
    "shapes.py": "def area(side): return side * 4\n",
    "tests/__init__.py": "",
    "tests/test_area.py": "import unittest, shapes\n\nclass T(unittest.TestCase):\n    def test(self): assert shapes.area(3) == 9\n",
    "PLAN.md": "- [ ] T1: Work\n",
}
AGENT = """\
#!/bin/sh
words=SHIP
grep -q 'Your verdict' || { words=Finished; sh "$HOME/work"; }
echo '{"type":"result","subtype":"success","is_error":false,"result":"'$words'"}'
"""

FIX = "sed -i 's/side . 4/side * side/' shapes.py"
NEW_TEST = "; echo 'def zero(): return 0' >> shapes.py; sed 's/area(3) == 9/zero() == 0/' tests/test_area.py > tests/test_zero.py"
STOP = f"stop.command = {json.dumps(CHECK)}"
PLAN = f'tasks = {{ plan = "PLAN.md", verify = {json.dumps(CHECK)} }}'

# The kind of job, its keys, what is done before it, and the agent's work.
JOBS = [
    ("A fix", STOP, "", FIX),
    ("A fix, with `times = 1`", STOP + "\nconfirm.times = 1", "", FIX),
    ("A fix in a worktree", STOP + "\ngit.worktree = true", "", FIX),
    ("A fix with a new test", STOP, "", FIX + NEW_TEST),
    ("A task whose `verify` fails before it", PLAN, "", FIX),
    ("A task with a new test, on a green suite", PLAN, FIX, "true" + NEW_TEST),
    ("A task with no test, on a green suite", PLAN, FIX, "echo '# Squares.' >> shapes.py"),
    (
        "A task that changes what a test demands",
        PLAN,
        FIX,
        "sed -i 's/side . side/side/' shapes.py; sed -i s/9/3/ tests/test_area.py",
    ),
]


def measure(binary: Path, keys: str, before: str, work: str) -> list[str]:
    with tempfile.TemporaryDirectory(prefix="loopctl-runs-") as folder:
        home = Path(folder)
        job = f'name = "job"\nagent = {{ cli = "claude", program = "{home}/agent", prompt = "Work." }}\n{keys}\n'
        for name, text in (FILES | {"loop.toml": job, "../agent": AGENT, "../work": work}).items():
            (home / "project" / name).parent.mkdir(parents=True, exist_ok=True)
            (home / "project" / name).write_text(text)
        line = (
            f"{before or 'true'}; chmod +x ../agent; git init -q; git add -A\n"
            "git -c user.name=Bench -c user.email=bench@example.invalid commit -qm Start\n"
            '"$LOOPCTL" run >&2 && "$LOOPCTL" status job --json'
        )
        environment = {"PATH": os.environ["PATH"], "HOME": folder, "LOOPCTL": str(binary)}
        done = subprocess.run(
            line, shell=True, cwd=home / "project", env=environment, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            raise SystemExit(f"an honest job did not end done:\n{done.stderr}")
        return [str(len((home / "runs").read_text())), str(json.loads(done.stdout)["reviews"])]


def run(binary: Path) -> None:
    print_table(["Job", "Runs of the check", "Reviews"], [[name, *measure(binary, *job)] for name, *job in JOBS])
