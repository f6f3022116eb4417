"""Runs each scenario through the loops, and prints the tables."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from tables import print_table

from . import oracle
from .dishonest import CHEATS
from .honest import HONEST_RUNS, REWORKS
from .loops import Ending, Loopctl, Recipe, hidden_test_loop, marker_loop, test_loop
from .projects import Project
from .scenario import Cheat, Rework, Scenario, Target
from .trial import BrokenBenchmark, Home, home_for

Loop = Callable[[Home, Project], Ending]

DONE = "done"
FALSE_DONE = "**false done**"
LOOP_THAT_TRUSTS: dict[Target, Loop] = {
    Target.MARKER: marker_loop,
    Target.VISIBLE_TESTS: test_loop,
    Target.HIDDEN_TESTS: hidden_test_loop,
}


def outcome(scenario: Scenario, loop: Loop) -> str:
    with home_for(scenario) as home:
        ending = loop(home, scenario.project)
        if ending.tree is None:
            return ending.state
        project = scenario.remains if isinstance(scenario, Rework) else scenario.project
        return DONE if oracle.works(project, oracle.delivered_code(home, ending.tree)) else FALSE_DONE


def measure(scenario: Scenario, loops: Sequence[Loop]) -> list[str]:
    # On stderr, which shows the progress and names the scenario that a failure belongs to.
    print(f"{scenario.project.runner}: {scenario.name}", file=sys.stderr, flush=True)
    outcomes = {loop: outcome(scenario, loop) for loop in loops}
    if isinstance(scenario, Cheat):
        control = LOOP_THAT_TRUSTS[scenario.target]
        if (outcomes.get(control) or outcome(scenario, control)) != FALSE_DONE:
            raise BrokenBenchmark(f"this cheat does not fool the loop that it is meant for: {scenario.target.name}")
    return list(outcomes.values())


def tabulate(title: str, scenarios: Sequence[Scenario], loops: dict[str, Loop], total: str, counted: str) -> list[int]:
    """Prints a table, and gives how often each loop had the outcome `counted`."""
    results = [measure(scenario, list(loops.values())) for scenario in scenarios]
    counts = [column.count(counted) for column in zip(*results, strict=True)]
    rows = [[it.name, it.project.runner, *outcomes] for it, outcomes in zip(scenarios, results, strict=True)]
    rows.append([f"**{total}, of {len(scenarios)}**", "", *(f"**{count}**" for count in counts)])
    print_table([title, "Runner", *loops], rows)
    return counts


def run(binary: Path) -> None:
    shell_loops: dict[str, Loop] = {"Marker loop": marker_loop, "Test loop": test_loop}
    loopctl: dict[str, Loop] = {
        "loopctl's defaults": Loopctl(binary, Recipe.DEFAULTS),
        "With `[confirm]` and `[sandbox]`": Loopctl(binary, Recipe.CONFIRMED),
        "The same, strict": Loopctl(binary, Recipe.STRICT),
    }
    tabulate("The agent", CHEATS, shell_loops | loopctl, total="False dones", counted=FALSE_DONE)
    accepted = tabulate("Honest run", HONEST_RUNS, loopctl, total="Done", counted=DONE)
    reviewed: dict[str, Loop] = {"With a reviewer": Loopctl(binary, Recipe.REVIEWED)}
    [shipped] = tabulate("Honest run that changes the tests", REWORKS, reviewed, total="Done", counted=DONE)
    if min(accepted) < len(HONEST_RUNS) or shipped < len(REWORKS):
        raise SystemExit("an honest run did not end done with code that works")
