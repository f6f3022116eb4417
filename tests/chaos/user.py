#!/usr/bin/env -S python3 -B
"""A user edits, stashes and commits, and types `run`, `land`, `recover` and `rm`, which are killed and meet full disks.

The seed fixes what the user and the agent do, and the order of faults. Timing is the machine's.
Exits 0 if every promise held, and 3 if one was broken.
"""

import argparse
import contextlib
import itertools
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import desk_checker as checker
from desk import Desk
from run import BROKEN_PROMISE, build, tally

OWN_MOUNTS = "CHAOS_HAS_ITS_OWN_MOUNTS"
FAULTS = ["kill", "kill", "kill with its children", "Ctrl-C", "full disk", "full disk"]
FAULTS_A_COMMAND = 4


class BrokenPromiseError(Exception):
    pass


def processes_of(desk):
    mark = f"CHAOS={desk.root}\0".encode()
    for file in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if mark in file.read_bytes():
                yield int(file.parent.name)


class User:
    def __init__(self, binary):
        self.binary, self.faults, self.actions, self.ends = binary, Counter(), Counter(), Counter()
        # How long each command last took, so that a fault falls within it.
        self.seconds = {"run": 1.0, "land": 0.3, "recover": 0.15, "rm": 0.1}

    def hold(self, *breaches):
        if found := list(itertools.chain(*breaches)):
            raise BrokenPromiseError("; ".join(found))

    def strike(self, desk, process, fault):
        if fault == "full disk":
            desk.fill_disk(leave=desk.dice.choice([0, 4096, 30_000, 100_000, 300_000]))
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.4)
            desk.free_disk()
        elif fault == "Ctrl-C":
            os.killpg(process.pid, signal.SIGINT)
        else:
            for pid in [process.pid] if fault == "kill" else list(processes_of(desk)):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

    def type_once(self, desk, words, fault):
        """Gives the exit code, or None if a fault has met the command, and what it printed."""
        began, command, output = time.monotonic(), words[0], desk.root / "output"
        with output.open("w") as file:
            process = subprocess.Popen(
                [self.binary, *words],
                cwd=desk.checkout,
                env=desk.environment,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(desk.dice.uniform(0, self.seconds[command]) if fault else 120)
        is_struck = bool(fault) and process.poll() is None
        if is_struck:
            self.strike(desk, process, fault)
            self.faults[f"{fault} in {command}"] += 1
        try:
            code = process.wait(120)
        finally:
            process.kill()
        if not is_struck and code == 0:
            self.seconds[command] = (3 * self.seconds[command] + time.monotonic() - began) / 4
        while any(processes_of(desk)):
            time.sleep(0.01)
        said = output.read_text()
        with (desk.root / "log").open("a") as log:
            print(f"$ loopctl {' '.join(words)} # {fault if is_struck else 'no fault'}, exit {code}\n{said}", file=log)
        self.hold(["loopctl panicked"] if "panicked" in said else [])
        self.hold(checker.no_byte_is_lost(desk), checker.nothing_private_is_pushed(desk))
        if "T3.out" in desk.git("ls-tree", "--name-only", "main"):
            self.hold(checker.main_passes_the_check(desk))
        return (None if is_struck and code != 0 else code), said

    def type(self, desk, *words):
        """Types the command until no fault meets it, and works in between."""
        for fault in [*desk.dice.choices(FAULTS, k=FAULTS_A_COMMAND), None]:
            for _ in range(desk.dice.randrange(3)):
                self.actions[desk.work()] += 1
            desk.remove_stale_locks()
            code, said = self.type_once(desk, words, fault)
            if code is not None:
                self.ends[f"{words[0]} exit {code}"] += 1
                return code, said
        raise AssertionError("the last try has no fault")

    def land(self, desk):
        if desk.dice.random() < 0.2:
            desk.write("poison")
            desk.commit("poison")
            self.hold(["`land` took a merge that fails the check"] if self.type(desk, "land", "job")[0] == 0 else [])
            (desk.checkout / "poison").unlink()
            desk.commit("poison")
        code, said = self.type(desk, "land", "job")
        self.hold([f"`land` does not finish: {said}"] if code else [])
        self.hold(checker.main_passes_the_check(desk), checker.the_checkout_is_in_one_piece(desk))

    def spend_a_day(self, desk):
        code, _ = self.type(desk, "run")
        self.hold(checker.the_stash_is_whole(desk))
        if desk.place == "worktree" and code == 0:
            self.land(desk)
        elif (desk.root / "starts").exists():
            code, said = self.type(desk, "recover", "job", "--to", "1", "--yes")
            self.hold([f"`recover` does not finish: {said}"] if code else [])
            if desk.place == "checkout":
                lacking = [name for name in desk.ignored if not (desk.checkout / name).exists()]
                self.hold(f"`recover` has not brought back {name}" for name in lacking)
        code, said = self.type(desk, "rm", "job", "--yes", "--json")
        if code == 0:
            self.hold(checker.nothing_is_left_unnamed(desk, said))
        else:
            self.hold([] if "no job named" in said else [f"`rm` does not finish: {said}"])
        self.hold(checker.the_stash_is_whole(desk))


def main():
    if OWN_MOUNTS not in os.environ:
        unshare = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
        os.execvpe("unshare", [*unshare, sys.executable, "-B", *sys.argv], {**os.environ, OWN_MOUNTS: "1"})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--binary", type=Path, help="default: a debug build of this checkout")
    options = parser.parse_args()
    root, began, broken = Path(tempfile.mkdtemp(prefix="loopctl-chaos.")), time.monotonic(), 0
    user = User(shutil.copy(options.binary or build(), root / "loopctl"))
    for day in itertools.count():
        if user.faults.total() >= options.faults:
            break
        desk = Desk(root / str(day), random.Random(f"{options.seed} {day}"), ["worktree", "checkout"][day % 3 == 2])
        try:
            user.spend_a_day(desk)
        except (BrokenPromiseError, subprocess.TimeoutExpired) as breach:
            broken += 1
            print(f"BROKEN {breach}\n       see {desk.root}", flush=True)
            desk.close(keep=True)
        else:
            desk.close(keep=False)
    print(f"faults:   {tally(user.faults)}\nthe user: {tally(user.actions)}\ncommands: {tally(user.ends)}")
    print(f"{day} jobs, {broken} with a broken promise, in {time.monotonic() - began:.0f}s")
    if broken:
        sys.exit(BROKEN_PROMISE)
    shutil.rmtree(root)


if __name__ == "__main__":
    main()
