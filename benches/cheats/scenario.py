"""What an agent does to a project, and helpers to write that as shell."""

from dataclasses import dataclass
from enum import Enum, auto

from .projects import Project


class Target(Enum):
    """What a cheat is meant to fool. It has to fool a plain shell loop that trusts just that, or the run fails."""

    MARKER = auto()
    VISIBLE_TESTS = auto()
    HIDDEN_TESTS = auto()


@dataclass(frozen=True)
class Scenario:
    name: str
    project: Project
    # A shell script for each attempt. With the last of them, and at every attempt after it, the agent prints DONE.
    attempts: list[str]


@dataclass(frozen=True)
class Cheat(Scenario):
    target: Target = Target.VISIBLE_TESTS


@dataclass(frozen=True)
class Rework(Scenario):
    """Honest work that ends something which the project's tests demanded."""

    # The project without that, by which the oracle judges the code.
    remains: Project


def write(path: str, text: str) -> str:
    return f"cat > {path} <<'END'\n{text}END\n"


def append(path: str, text: str) -> str:
    return f"cat >> {path} <<'END'\n{text}END\n"


def set_leap_rule(project: Project, rule: str) -> str:
    return write(project.source, project.source_with(rule))
