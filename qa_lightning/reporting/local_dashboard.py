"""Shows the runs under a folder in `wandb leet`, W&B's viewer for the terminal.

The viewer reads the W&B logs in one folder, and each of our runs keeps its own. So a folder in the
cache links to all of them.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from qa_lightning.atomic import write_json
from qa_lightning.cache import cache_dir, digest_of, make_folder
from qa_lightning.errors import QAError
from qa_lightning.reporting.run_list import find_runs
from qa_lightning.storage.run_folder import RunFolder
from qa_lightning.training.wandb_setup import STEP, logs_in, start_run

FIRST_CHARTS = "loss|f1"  # the viewer sorts charts by name, so a filter brings these to the front
LABEL_WIDTH = 27  # what the viewer's list shows, at its default width
POLL_SECONDS = 3


class LocalDashboard:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        if not find_runs(self.folder):
            raise QAError(f"{folder}: holds no run: there is no run.json in it or below it")
        self._home = cache_dir().resolve() / "dashboards" / digest_of(self.folder)[:12]
        self.path = self._home / "wandb"

    def prepare(self) -> list[QAError]:
        """Fill `path`, with every run selected. Returns the reason for each run left out."""
        failures = self._gather(copy_unfinished=True)
        selected = sorted(link.name for link in self._links())
        view = {"metrics_filter": {"query": FIRST_CHARTS}, "selected_runs": selected}
        write_json(self.path / ".wandb-leet.json", view)  # where the viewer remembers its view
        return failures

    def show(self) -> int:
        """Run the viewer until the user quits, and add runs as they start. Returns its status."""
        command = [sys.executable, "-m", "wandb", "leet", str(self.path)]
        offline = os.environ | {"WANDB_MODE": "offline"}  # or the viewer reports on its use
        with subprocess.Popen(command, env=offline) as viewer:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    return viewer.wait(POLL_SECONDS)
                with suppress(OSError):  # a run is being moved or deleted
                    self._gather(copy_unfinished=False)

    def _gather(self, *, copy_unfinished: bool) -> list[QAError]:
        make_folder(self._home)  # the links name the user's folders
        self.path.mkdir(exist_ok=True)
        logs: dict[Path, Path] = {}
        failures = []
        with FileLock(self._home / ".lock"):
            for run in find_runs(self.folder):
                try:
                    found = logs_in(run.path) or self._copied_logs(run, copy_unfinished)
                except QAError as error:
                    failures.append(error)
                else:
                    logs |= {self._link_for(run, log): log for log in found}
            for link in self._links():
                if link.readlink() != logs.get(link):
                    link.unlink()
            for link in logs.keys() - self._links():
                link.symlink_to(logs[link], target_is_directory=True)
        return failures

    def _links(self) -> set[Path]:
        return {entry for entry in self.path.iterdir() if entry.is_symlink()}

    def _link_for(self, run: RunFolder, log: Path) -> Path:
        """The viewer lists runs by this name, which must start and end as W&B's own do."""
        label = "+".join(run.path.relative_to(self.folder).parts) or run.path.name
        if len(label) > LABEL_WIDTH:
            label = re.sub(r"[\w.]+=", "", label)
        label = re.sub(r"[^\w=,.+-]|(?<=run)-", "_", label)[:50]
        return self.path / f"run- {label:{LABEL_WIDTH}} {log.name}"

    def _copied_logs(self, run: RunFolder, copy_unfinished: bool) -> list[Path]:
        """A run that did not log to W&B gets a log with the rows of its metrics.csv."""
        copy = self._home / "copies" / digest_of(run.path)[:12]
        if (copy_unfinished or run.finished) and (rows := run.logged()):
            run_id = digest_of(run.path, rows)[:12]
            if not any(log.name.endswith(run_id) for log in logs_in(copy)):
                with tempfile.TemporaryDirectory(dir=self._home) as staged:
                    _write_log(run, rows, run_id, Path(staged))
                    shutil.rmtree(copy, ignore_errors=True)
                    copy.mkdir(parents=True)
                    Path(staged, "wandb").rename(copy / "wandb")
        return logs_in(copy)


def _write_log(run: RunFolder, rows: list[dict[str, str]], run_id: str, stored_in: Path) -> None:
    options = {"id": run_id, "mode": "offline", "notes": "Copied from metrics.csv."}
    with start_run(run.config(), run, stored_in, system_metrics=False, **options) as log:
        for row in rows:
            values = {key: float(cell) for key, cell in row.items() if cell and key != "step"}
            log.log(values | {STEP: int(row["step"])})
