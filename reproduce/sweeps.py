"""The table and the curves that `qa report` makes of an ablation, from its trials' records."""

import json
from collections.abc import Sequence

import numpy as np

from qa_lightning.data.files.examples import Example
from qa_lightning.reporting import plots
from qa_lightning.reporting.ablation import Ablation, ScoredSet, Trial
from qa_lightning.reporting.ablation_tables import AblationTables
from qa_lightning.reporting.tables import Table
from qa_lightning.storage.migrations import stored_config
from reproduce.check import analysed
from reproduce.plan import Sweep
from reproduce.records import Record, Records

DEV = "dev"


def _recorded(sweep: Sweep, records: Records) -> dict[str, list[Record]]:
    """By setting, a record for each seed that has one. Settings without any are left out."""
    found = {
        f"{sweep.key}={value}": list(filter(None, map(records.get, runs)))
        for value, runs in sweep.seeds.items()
    }
    return {label: seeds for label, seeds in found.items() if seeds}


def table(sweep: Sweep, records: Records, examples: Sequence[Example]) -> Table:
    trials = [
        Trial(
            record.folder,
            stored_config(record.config()),
            json.loads((record.folder / "result.json").read_bytes()),
            varied=[sweep.key],
            scores={DEV: analysed(examples, record.answers(), False).scores},
        )
        for seeds in _recorded(sweep, records).values()
        for record in seeds
    ]
    if not trials:
        return Table([sweep.key], [["not run"]])
    questions = ScoredSet(DEV, DEV, has_answer=np.ones(len(examples), bool))
    return AblationTables(Ablation(trials, {DEV: questions})).full()


def curves(sweep: Sweep, records: Records) -> str:
    found = _recorded(sweep, records)
    logs = [(label, [record.log() for record in seeds]) for label, seeds in found.items()]
    return plots.drawn(plots.training_curves(logs)).decode()
