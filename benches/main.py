"""Usage: main.py LOOPCTL [peers] [scale] [waste] [cheats] [runs] [noise] [parallel] [repository] [safety] [commands].

Prints Markdown tables. `benches/run` sets up what it needs.
"""

import os
import signal
import sys
from pathlib import Path

import cheats.report
import commands
import noise
import parallel
import repository
import runs
import safety

WITH_POSTGRES = ["peers", "scale", "waste"]
WITHOUT_POSTGRES = {
    "cheats": cheats.report.run,
    "runs": runs.run,
    "noise": noise.run,
    "parallel": parallel.run,
    "repository": repository.run,
    "safety": safety.run,
    "commands": commands.run,
}
SECTIONS = [*WITH_POSTGRES, *WITHOUT_POSTGRES]


def print_heading(name: str) -> None:
    print(f"\n## {name} ({os.cpu_count()} cores, load {os.getloadavg()[0]:.1f})\n", flush=True)


def run_with_postgres(binary: Path, names: list[str]) -> None:
    # These import Postgres's driver, which the other benchmarks do not install.
    import scale
    import side_by_side
    import waste
    from harness import open_bench

    sections = {"peers": side_by_side.run, "scale": scale.run, "waste": waste.run}
    with open_bench(binary) as bench:
        for name in names:
            print_heading(name)
            sections[name](bench)


def main() -> None:
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(SECTIONS):
        raise SystemExit(__doc__)
    # So that Postgres is stopped, and scratch folders are removed, on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    binary = Path(sys.argv[1]).resolve()
    names = sys.argv[2:] or SECTIONS
    if with_postgres := [name for name in names if name in WITH_POSTGRES]:
        run_with_postgres(binary, with_postgres)
    for name in names:
        if name in WITHOUT_POSTGRES:
            print_heading(name)
            WITHOUT_POSTGRES[name](binary)


if __name__ == "__main__":
    main()
