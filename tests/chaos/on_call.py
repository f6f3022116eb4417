"""The person who answers a plan job's pages: they remove the locks that a killed git left, and resume the job.

They touch no job that has not paged, so a job that fails in silence never ends, and the checker reports it.
"""

import contextlib
import os
import re
import time
from collections import Counter
from pathlib import Path

from checker import is_about
from jobs import WARNINGS

MOST_RESUMES = 8
# No living git holds a lock for this long in so small a repository.
SECONDS_UNTIL_STALE = 3
REFUSED = 2


def lock_files(job):
    # Unlike a glob, os.walk goes on when git removes a folder under it.
    return [Path(folder, name) for folder, _, names in os.walk(job.folder) for name in names if name.endswith(".lock")]


def cause(reason):
    """The reason without the paths, ids and numbers that set one job's apart from another's."""
    return re.sub(r"\S*[/\d]\S*", "_", " ".join(reason.split()))[:100]


class OnCall:
    def __init__(self, run):
        self.run = run
        self.causes, self.locks_removed = Counter(), Counter()
        # The jobs from which a lock was removed since they were last resumed.
        self.unlocked = set()

    def attend(self, job, status):
        """True if the job is blocked, but has been resumed or may still be."""
        pages = {page["id"]: page["event"] for page in self.run.pager.pages if is_about(page, job)}
        events = Counter(pages.values())
        if status["state"] == "active" and any(events[warning] for warning in WARNINGS):
            self.remove_stale_locks(job)
        if status["state"] != "blocked" or len(job.resumed_from) == MOST_RESUMES:
            return False
        if events["blocked"] <= len(job.resumed_from):
            return True
        self.remove_stale_locks(job)
        if lock_files(job):
            return True
        # Resuming twice for the same reason is in vain, as when only blocked tasks are left.
        if job.resumed_from[-2:] == [status["reason"]] * 2 and job.name not in self.unlocked:
            return False
        code = self.run.loopctl("resume", job.name).returncode
        if code == 0:
            job.resumed_from.append(status["reason"])
            self.causes[cause(status["reason"])] += 1
            self.unlocked.discard(job.name)
        return code != REFUSED

    def remove_stale_locks(self, job):
        for lock in lock_files(job):
            with contextlib.suppress(FileNotFoundError):
                if time.time() - lock.stat().st_mtime > SECONDS_UNTIL_STALE:
                    lock.unlink()
                    self.locks_removed["ref" if "refs" in lock.parts else lock.stem] += 1
                    self.unlocked.add(job.name)
