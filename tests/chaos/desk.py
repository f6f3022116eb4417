"""A user's project on a small disk, what they do there, and the record of every byte that is theirs."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

from repository import ENVIRONMENT, git

AGENT = Path(__file__).with_name("scripts") / "careless-agent.sh"
TASKS = ["T1", "T2", "T3"]
CHECK = "test -e T3.out && ! test -e poison"
MISCHIEF = {
    "worktree": ["none", "pastes-a-key", "commits-a-key", "adds-all", "pops", "fails"],
    "checkout": ["none", "cleans", "fails", "fails"],
}


class Desk:
    """The disk holds the checkout, loopctl's state and its ledger. The remote and the record lie elsewhere."""

    def __init__(self, root, dice, place):
        self.root, self.dice, self.place = root, dice, place
        self.disk, self.remote = root / "disk", root / "remote.git"
        self.checkout, self.state = self.disk / "project", self.disk / "state"
        self.secret = f"planted{dice.getrandbits(80):x}"
        self.files, self.ignored, self.commits, self.stashes = {}, {}, [], []
        self.disk.mkdir(parents=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", self.disk], check=True)
        self.create_project()
        self.environment = {
            **ENVIRONMENT,
            "HOME": str(root),
            "LOOPCTL_STATE_DIR": str(self.state),
            "CHAOS": str(root),
            "BEGIN": self.git("rev-parse", "HEAD"),
            "MISCHIEF": ",".join(dice.choices(MISCHIEF[place], k=8)),
        }

    def git(self, *arguments):
        return git(self.checkout, *arguments)

    def create_project(self):
        delivery = "git = { worktree = true, push = true, copy = ['.env'] }" if self.place == "worktree" else ""
        files = {
            ".gitignore": ".env\nprivate/\n",
            "PLAN.md": "".join(f"- [ ] {task}: Make {task}.out\n" for task in TASKS),
            "stashed": "as committed\n",
            "loop.toml": f"name = 'job'\n{delivery}\nagent.command = ['{AGENT}']\nstop.command = '{CHECK}'\n"
            "tasks = { plan = 'PLAN.md', verify = 'test -e $LOOPCTL_TASK.out', max_attempts = 2 }\n"
            "backoff.steps = ['1s']\nlimits = { max_iterations = 30, max_stalled = 30 }\n",
            **{f"code/{number}": "old\n" * 500 for number in range(40)},
        }
        for name, text in files.items():
            self.write(name, text)
        git(self.root, "init", "--quiet", "--bare", self.remote)
        self.git("init", "--quiet", "--initial-branch=main")
        for key, value in [("user.name", "user"), ("user.email", "user@example.invalid"), ("gc.auto", "0")]:
            self.git("config", key, value)
        self.git("remote", "add", "origin", self.remote)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message=Begin")
        self.ignored[".env"] = self.write(".env", f"SERVICE_TOKEN={self.secret}\n")

    def write(self, name, text=None):
        text = text or f"the user's words, {self.dice.getrandbits(64):x}\n" * 200
        (self.checkout / name).parent.mkdir(parents=True, exist_ok=True)
        (self.checkout / name).write_text(text)
        return text

    def remove_stale_locks(self):
        """A git that was killed has left these, and git's own message says to remove them."""
        for lock in [*(self.checkout / ".git").glob("*.lock"), *(self.checkout / ".git/refs").glob("*.lock")]:
            lock.unlink()
        (self.checkout / ".git/refs/heads/main.lock").unlink(missing_ok=True)

    def work(self):
        """One thing that people do while no loopctl runs. Gives its name."""
        self.remove_stale_locks()
        action, name = (
            self.dice.choice(["edits", "commits", "stashes", "keeps a note"]),
            f"mine/{self.dice.randrange(4)}",
        )
        if action == "stashes":
            # By hand, since `git stash push` would also take along a half-finished move of the checkout.
            text = f"a private draft, {self.dice.getrandbits(64):x}\n"
            self.stashes.append((self.stash_of(text), text))
        elif action == "keeps a note":
            note = f"private/{len(self.ignored)}"
            self.ignored[note] = self.write(note)
        else:
            self.files[name] = self.write(name)
        if action == "commits":
            self.commit(name)
        return action

    def stash_of(self, text):
        def plumb(*arguments, given=None):
            command = ["git", "-C", self.checkout, *arguments]
            return subprocess.check_output(command, env=ENVIRONMENT, input=given, text=True).strip()

        blob, head = plumb("hash-object", "-w", "--stdin", given=text), self.git("rev-parse", "HEAD")
        others = [line for line in self.git("ls-tree", head).splitlines() if not line.endswith("\tstashed")]
        tree = plumb("mktree", given="\n".join([*others, f"100644 blob {blob}\tstashed\n"]))
        index = plumb("commit-tree", "-p", head, "-m", "index on main", f"{head}^{{tree}}")
        entry = plumb("commit-tree", "-p", head, "-p", index, "-m", "On main: a draft", tree)
        plumb("stash", "store", "-m", "On main: a draft", entry)
        return entry

    def commit(self, name):
        self.git("add", "--all", "--", name)
        self.git("commit", "--quiet", "--message=Mine", "--", name)
        self.commits.append(self.git("rev-parse", "HEAD"))

    def fill_disk(self, leave):
        room = os.statvfs(self.disk)
        with contextlib.suppress(OSError):
            (self.disk / "filler").write_bytes(bytes(max(0, room.f_bavail * room.f_frsize - leave)))

    def free_disk(self):
        (self.disk / "filler").unlink(missing_ok=True)

    def close(self, keep):
        if keep:
            subprocess.run(["cp", "-a", self.disk, self.root / "as-it-was"], check=True)
        subprocess.run(["umount", "--lazy", self.disk], check=True)
        if not keep:
            shutil.rmtree(self.root)
