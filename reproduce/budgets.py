"""How long each planned run is to train, and whether a folder or a record fulfils the plan."""

from qa_lightning.config import INCIDENTAL, differences, flatten
from qa_lightning.data import public_sets
from qa_lightning.storage.run_folder import RunFolder
from reproduce import plan, stand_in
from reproduce.plan import Entry, Rescored, Run, preset_config
from reproduce.records import Records

# A record states its precision and hardware, so the plan leaves those free too.
# `abstain_above` is chosen after training, and a record is scored with the preset's value.
FREE = (*INCIDENTAL, "trainer.devices", "trainer.precision", "abstain_above")


def needs_stand_in(run: Run) -> bool:
    name = preset_config(run).embedding.name
    return name in stand_in.STANDS_FOR and not public_sets.find_glove(name)


def most_epochs(run: Run) -> int:
    return run.epochs or preset_config(run).trainer["max_epochs"]


def epochs_due(run: Run, folder: RunFolder) -> int:
    """The value of `trainer.max_epochs` with which to launch it next."""
    if not run.epoch_by_epoch:
        return most_epochs(run)
    if not folder.holds_run:
        return 1
    reached = folder.config().trainer["max_epochs"]
    return reached + 1 if folder.finished and reached < most_epochs(run) else reached


def why_no_record(run: Run, folder: RunFolder) -> str | None:
    """Of a finished folder."""
    planned, found = (flatten(each.plain()) for each in (preset_config(run), folder.config()))
    due = most_epochs(run)
    if run.epoch_by_epoch:
        due = min(due, found["trainer.max_epochs"])
    planned["trainer.max_epochs"] = due
    if planned["embedding"] in stand_in.STANDS_FOR and stand_in.is_used_by(folder.config()):
        planned |= {key: found[key] for key in ("embedding", "embedding.path")}
    if differing := differences(planned, found, FREE):
        return f"{' '.join(f'{k}={v}' for k, (_, v) in differing.items())} is not as planned"
    result = folder.result()
    if result["epochs"] != due and result["steps"] != planned["trainer.max_steps"]:
        return f"it has had {result['epochs']:g} of its {due} epochs"
    if not all(commit and not commit.endswith("-dirty") for commit in folder.commits()):
        return "it was not trained from a clean commit"
    return None


def why_unfinished(entry: Entry, records: Records) -> str | None:
    """What the entry's record lacks, in words for the tables. None if it is final."""
    if not (record := records.get(entry)):
        return "not run"
    if record.details.format_version == 1:
        return "its record has no answers"
    if isinstance(entry, Rescored):
        for run in entry.members:
            member = records.get(run)
            if not member or member.result.epochs != record.result.epochs:
                return "scored before its members had finished"
        return next(filter(None, (why_unfinished(run, records) for run in entry.members)), None)
    if not isinstance(entry, Run) or not entry.epoch_by_epoch:
        return None
    had, due = record.result.epochs, most_epochs(entry)
    return f"trained for {had:g} of {due} epochs" if had < due else None


def is_due(run: Run, records: Records) -> bool:
    """Whether its own record, or one that is made from its checkpoint, is unfinished."""
    derived = [entry for entry in plan.RESCORED if entry.members == (run,)]
    return any(why_unfinished(entry, records) for entry in (run, *derived))
