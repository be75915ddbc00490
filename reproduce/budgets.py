"""What a planned run is to be, and whether a run folder holds that."""

from qa_lightning.config import INCIDENTAL, Config, differences, flatten
from qa_lightning.data import public_sets
from qa_lightning.launch.api import with_config
from qa_lightning.launch.runs import checked_config
from qa_lightning.storage.run_folder import RunFolder
from reproduce import stand_in
from reproduce.plan import PUBLISHED, Run
from reproduce.records import Records

STALLED_AFTER = 3  # epochs without a better F1
# A record states its precision and hardware, so the plan leaves those free too.
FREE = (*INCIDENTAL, "trainer.devices", "trainer.precision")


def preset_config(run: Run) -> Config:
    return with_config(run.overrides, None, checked_config)


def needs_stand_in(run: Run) -> bool:
    name = preset_config(run).embedding.name
    return name.endswith("_300d") and not public_sets.find_glove(name)


def epochs_due(run: Run, folder: RunFolder, records: Records) -> int | None:
    """How many it is to have, by what is known so far. None until the run it follows is done."""
    if run.as_long_as:
        record = records.get(run.as_long_as)
        return round(record.result.epochs) if record else None
    most = run.epochs or preset_config(run).trainer["max_epochs"]
    if not run.until_it_passes:
        return most
    if not folder.finished:
        return folder.config().trainer["max_epochs"] if folder.holds_run else 1
    curve = [float(row["dev/f1"]) for row in folder.logged() if row.get("dev/f1")]
    passed = folder.result()["f1"] >= (PUBLISHED[run.preset].f1 or 0)
    stalled = len(curve) - 1 - curve.index(max(curve)) >= STALLED_AFTER
    return min(most, folder.config().trainer["max_epochs"] + (not passed and not stalled))


def why_no_record(run: Run, folder: RunFolder, records: Records) -> str | None:
    """Of a finished folder."""
    planned, found = (flatten(each.plain()) for each in (preset_config(run), folder.config()))
    planned["trainer.max_epochs"] = due = epochs_due(run, folder, records)
    if planned["embedding"].endswith("_300d") and stand_in.is_used_by(folder.config()):
        planned |= {key: found[key] for key in ("embedding", "embedding.path")}
    if differing := differences(planned, found, FREE):
        return f"{' '.join(f'{k}={v}' for k, (_, v) in differing.items())} is not as planned"
    result = folder.result()
    if result["epochs"] != due and result["steps"] != planned["trainer.max_steps"]:
        return f"it has had {result['epochs']:g} of its {due} epochs"
    if not all(commit and not commit.endswith("-dirty") for commit in folder.commits()):
        return "it was not trained from a clean commit"
    return None
