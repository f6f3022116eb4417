"""Holds the ledger to what the agents and the pager saw. Each check yields the breaches of one promise."""

import fcntl
from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from jobs import ENDS


@dataclass
class Evidence:
    jobs: list
    notes: list
    pages: list
    surprises: list
    # From the ledger: each job's row by its name, and every attempt.
    status: dict
    attempts: list
    # For the plans workload: what git holds for each job.
    repositories: list

    def noted(self, what):
        return [note for note in self.notes if note.what == what]

    def state(self, job):
        return self.status.get(job.name, {}).get("state", "unknown to the ledger")

    def last_words(self, job):
        """The reason of the job's last wake. It explains a breach, and never decides one."""
        return self.status.get(job.name, {}).get("last_words")


def no_start_without_a_row(seen):
    for note in seen.noted("rowless"):
        yield f"{note.job} began attempt {note.iteration} before its row was committed"
    rows = Counter((row["job"], row["iteration"]) for row in seen.attempts if row["role"] != "review")
    starts = Counter((note.job, note.iteration) for note in seen.noted("start"))
    for job, iteration in starts - rows:
        yield f"{job} has {starts[job, iteration]} starts of attempt {iteration}, and {rows[job, iteration]} rows"


def no_two_agents_in_a_slot(seen):
    for note in seen.noted("overlap"):
        yield f"{note.job} began attempt {note.iteration} while another agent lived in that slot"


def no_cap_passed(seen):
    starts = Counter(note.job for note in seen.noted("start"))
    for job in seen.jobs:
        counted = seen.status.get(job.name, {}).get("attempts", 0)
        if not starts[job.name] <= counted <= job.cap:
            yield f"{job.name} started {starts[job.name]} times and counts {counted}, with a cap of {job.cap}"


def no_false_done(seen):
    for job in seen.jobs:
        units = [unit.stat().st_mtime for unit in job.folder.glob("*.unit")]
        if seen.state(job) == "done":
            # The ledger's times are cut to milliseconds.
            ended = datetime.fromisoformat(seen.status[job.name]["changed_at"]).timestamp() + 0.001
            made = sum(at <= ended for at in units)
            if made < job.target:
                yield f"{job.name} was called done with {made} of {job.target} units"
        elif seen.state(job) in ENDS and len(units) >= job.target:
            yield f"{job.name} has all its units, yet is {seen.state(job)}"


def is_about(page, job):
    """False for a page about one blocked task, while its job goes on."""
    return page["job"] == job.name and (page["event"] != "blocked" or page["blocked_by"] is not None)


def no_page_lost(seen):
    for job in seen.jobs:
        # A page may come twice, but then under one id.
        pages = {(page["event"], page["id"]) for page in seen.pages if is_about(page, job)}
        events = sorted(event for event, _ in pages if event in ENDS)
        expected = sorted(["blocked"] * len(job.resumed_from) + [seen.state(job)])
        if seen.state(job) in ENDS and events != expected:
            yield f"{job.name} came to the ends {expected}, and the pager got {events}"


def every_job_ended(seen):
    for job in seen.jobs:
        if seen.state(job) not in ENDS:
            yield f"{job.name} is {seen.state(job)}: {seen.last_words(job)}"
        for path in job.folder.glob("lock-*"):
            with path.open("a") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    yield f"an agent of {job.name} still lives"
    for row in seen.attempts:
        if row["outcome"] == "running":
            yield f"attempt {row['iteration']} of {row['job']} is still open"


def no_replica_crashed(seen):
    yield from seen.surprises


# These hold for every workload.
PROMISES = [
    no_start_without_a_row,
    no_two_agents_in_a_slot,
    no_cap_passed,
    no_page_lost,
    every_job_ended,
    no_replica_crashed,
]
