"""`python -m reproduce`, which is `make reproduce`."""

import argparse
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from qa_lightning.data import public_sets
from qa_lightning.data.corpus import Corpus
from qa_lightning.errors import QAError, one_line_errors
from qa_lightning.machine import tune_process
from reproduce import plan
from reproduce.budgets import is_due
from reproduce.check import differences
from reproduce.collect import collect_hub_reader, collect_rescored, collect_run
from reproduce.pages import PAGES, PLOTS, write_pages
from reproduce.records import Records
from reproduce.training import train

PROJECT = Path(__file__).parents[1]
HUB_READERS = {entry.path.as_posix(): entry for entry in (plan.DISTILBERT, plan.DISTILBERT_INT8)}


def main(given: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m reproduce", description="Train, then tabulate.")
    parser.add_argument("overrides", nargs="*", help="key=value, for every run")
    parser.add_argument("--only", action="append", metavar="NAME", help="such as fast or 'lstm_*'")
    parser.add_argument("--jobs", type=int, default=1, help="runs at once, sharing the cores")
    parser.add_argument("--full", action="store_true", help="the presets' epochs, and three seeds")
    parser.add_argument("--runs", type=Path, help="default: runs/reproduce or runs/reproduce_full")
    parser.add_argument("--no-training", action="store_true", help="only record and tabulate")
    parser.add_argument("--check", action="store_true", help="only score the records again")
    arguments = parser.parse_intermixed_args(given)
    root = arguments.runs or Path("runs", "reproduce_full" if arguments.full else "reproduce")
    records, planned = (
        Records(PROJECT / "results"),
        plan.full_runs() if arguments.full else plan.RUNS,
    )

    with one_line_errors():
        if arguments.check:
            return _check(records)
        if arguments.jobs < 1:
            raise QAError(f"--jobs {arguments.jobs}: expected at least 1")
        for override in arguments.overrides:
            if "=" not in override:
                raise QAError(f"{override}: expected key=value; --only chooses runs")
        if arguments.only:
            runs = _chosen(planned, [name for name in arguments.only if name not in HUB_READERS])
        else:  # a run with a final record need not be trained again
            runs = [run for run in planned if arguments.full or is_due(run, records)]
        runs = [] if arguments.no_training else runs

        def record(run: plan.Run) -> None:
            collect_run(run, root, records)
            for entry in plan.RESCORED:
                if run.path in [member.path for member in entry.members]:
                    collect_rescored(entry, root, records)

        tune_process(None)
        failed = train(runs, root, arguments.jobs, arguments.overrides, record)
        for run in planned:
            if run not in runs:
                record(run)
        for name in arguments.only or ():
            if name in HUB_READERS:
                collect_hub_reader(HUB_READERS[name], records)
        write_pages(PROJECT, records)
        print(f"Wrote {', '.join([*PAGES, *PLOTS])} from results/")
        if failed:
            raise QAError(f"these runs failed: {', '.join(run.path.as_posix() for run in failed)}")


def _chosen(planned: Sequence[plan.Run], patterns: list[str]) -> list[plan.Run]:
    chosen = set()
    for pattern in patterns:
        named = [run for run in planned if fnmatchcase(run.path.as_posix(), pattern)]
        if not named:
            raise QAError(f"--only {pattern}: no such run; reproduce/plan.py lists them")
        chosen.update(named)
    return [run for run in planned if run in chosen]


def _check(records: Records) -> None:
    examples, wrong = Corpus.read(public_sets.squad("dev")).examples, []
    for record in records.all():
        name = record.folder.relative_to(records.root).as_posix()
        if record.details.format_version == 1:
            print(f"{name}: format 1 holds no answers to check")
            continue
        found = list(differences(record, examples))
        print(f"{name}: {'; '.join(found) or 'its answers give its scores'}")
        if found:
            wrong.append(name)
    if wrong:
        raise QAError(f"these records differ from their answers: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
