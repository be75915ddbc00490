"""`python -m reproduce`, which is `make reproduce`."""

import argparse
from fnmatch import fnmatchcase
from pathlib import Path

from qa_lightning.errors import QAError, one_line_errors
from qa_lightning.machine import tune_process
from reproduce import plan
from reproduce.collect import collect_rescored, collect_run
from reproduce.pages import PAGES, PLOT, write_pages
from reproduce.records import Records
from reproduce.training import train

PROJECT = Path(__file__).parents[1]


def main() -> None:
    parser = argparse.ArgumentParser("python -m reproduce", description="Train, then tabulate.")
    parser.add_argument("overrides", nargs="*", help="key=value, for every run")
    parser.add_argument("--only", action="append", metavar="NAME", help="such as fast or 'lstm_*'")
    parser.add_argument("--jobs", type=int, default=1, help="runs at once, sharing the cores")
    parser.add_argument("--full", action="store_true", help="the presets' own vectors and epochs")
    parser.add_argument("--runs", type=Path, help="default: runs/reproduce or runs/reproduce_full")
    parser.add_argument("--no-training", action="store_true", help="only tabulate")
    arguments = parser.parse_intermixed_args()
    root = arguments.runs or Path("runs", "reproduce_full" if arguments.full else "reproduce")

    with one_line_errors():
        if arguments.jobs < 1:
            raise QAError(f"--jobs {arguments.jobs}: expected at least 1")
        for override in arguments.overrides:
            if "=" not in override:
                raise QAError(f"{override}: expected key=value; --only chooses runs")
        runs = [] if arguments.no_training else _chosen(arguments.only or ["*"])
        failed = train(runs, root, arguments.jobs, arguments.full, arguments.overrides)

        tune_process(None)
        records = Records(PROJECT / "results")
        for run in plan.RUNS:
            collect_run(run, root, records)
        for entry in plan.RESCORED:
            collect_rescored(entry, root, records)
        write_pages(PROJECT, records)
        print(f"Wrote results/, {', '.join(PAGES)} and {PLOT}")
        if failed:
            raise QAError(f"these runs failed: {', '.join(run.path.as_posix() for run in failed)}")


def _chosen(patterns: list[str]) -> list[plan.Run]:
    chosen = set()
    for pattern in patterns:
        named = [run for run in plan.RUNS if fnmatchcase(run.path.as_posix(), pattern)]
        if not named:
            raise QAError(f"--only {pattern}: no such run; the names are the folders of results/")
        if not any(run.repeatable for run in named):
            raise QAError(f"--only {pattern}: is a record only; docs/results.md says what it needs")
        chosen.update(named)
    return [run for run in plan.RUNS if run in chosen and run.repeatable]


if __name__ == "__main__":
    main()
