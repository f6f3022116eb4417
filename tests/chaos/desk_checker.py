"""The promises to the user, read from git and the files. Each yields what is wrong."""

import subprocess
import tempfile

from desk import CHECK
from repository import ENVIRONMENT, git


def text_of(path):
    return path.read_text() if path.is_file() else None


def no_byte_is_lost(desk):
    for name, text in desk.files.items():
        if text_of(desk.checkout / name) != text:
            yield f"{name} is not as the user left it"
    on_main = desk.git("rev-list", "main").split()
    yield from (f"main has lost {commit}" for commit in desk.commits if commit not in on_main)
    # An agent's `git clean` deletes ignored files, and its `git stash pop` drops an entry, before loopctl can act.
    for name, text in desk.ignored.items():
        copies = [desk.checkout / name, *desk.state.glob(f"jobs/*/**/{name}")]
        if text not in map(text_of, copies):
            yield f"the ignored {name} is nowhere"
    for name in (desk.checkout / "code").iterdir():
        if not name.read_text().startswith("old\n" * 500):
            yield f"{name} is cut short"


def the_stash_is_whole(desk):
    kept = desk.git("log", "--walk-reflogs", "--ignore-missing", "--format=%H", "refs/stash", "--").split()
    kept += desk.git("for-each-ref", "--format=%(objectname)", "refs/loopctl").split()
    yield from (f"the stash has lost {entry}" for entry, _ in desk.stashes if entry not in kept)


def nothing_private_is_pushed(desk):
    pushed = git(desk.remote, "log", "--all", "--patch", "--text", "--diff-merges=separate")
    if desk.secret in pushed:
        yield "the remote has the planted secret"
    yield from ("the remote has the user's stash" for _, text in desk.stashes if text.strip() in pushed)


def main_passes_the_check(desk):
    with tempfile.TemporaryDirectory() as folder:
        line = f'git -C "$1" archive main | tar -x && {CHECK}'
        if subprocess.run(["sh", "-c", line, "sh", desk.checkout], cwd=folder, env=ENVIRONMENT, check=False).returncode:
            yield "main has the job's work, and fails the check"


def the_checkout_is_in_one_piece(desk):
    for line in desk.git("status", "--porcelain", "--untracked-files=all").splitlines():
        if "mine/" not in line:
            yield f"`land` has left {line}"


def nothing_is_left_unnamed(desk, said):
    if len(desk.git("worktree", "list").splitlines()) > 1:
        yield "a worktree is left"
    refs = desk.git("for-each-ref", "--format=%(refname)", "refs/loopctl").split()
    yield from (f"{ref} is left" for ref in refs if ref not in said)
    yield from (f"{copy} is left" for copy in desk.state.rglob(".env") if "set-aside" not in copy.parts)
