"""`qa report`: which report some paths call for, and its files."""

from collections.abc import Sequence
from pathlib import Path

from qa_lightning.atomic import atomic_write, write_text
from qa_lightning.errors import QAError
from qa_lightning.reporting import plots
from qa_lightning.reporting.pages import Report
from qa_lightning.reporting.run_report import run_report
from qa_lightning.reporting.sweep_report import sweep_report
from qa_lightning.reporting.systems import load_systems
from qa_lightning.storage.run_folder import RunFolder, trials


def build_report(
    paths: Sequence[Path], data: Path | None, columns: str | None, unanswerable: str | None
) -> Report:
    inside = {path: trials(path) for path in paths}
    if len(paths) <= 2 and not any(inside.values()):
        return run_report(*load_systems(paths, data, columns, unanswerable))
    if data:
        raise QAError("--data: a table of runs uses the scores that they ended with")
    for path in paths:
        if not inside[path]:
            RunFolder(path).info()
    folders = [run for path in paths for run in inside[path] or [RunFolder(path)]]
    return sweep_report(", ".join(map(str, paths)), folders, unanswerable)


def write_report(report: Report, output: Path, plot_format: str) -> list[Path]:
    """The other files' names are ours, so they have two suffixes and keep clear of a user's."""
    written = [output]
    write_text(output, report.page)
    for ending, text in report.tables.items():
        written.append(output.with_suffix(f".{ending}"))
        write_text(written[-1], text)
    for name, figure in report.figures.items():
        written.append(output.with_suffix(f".{name}.{plot_format}"))
        with atomic_write(written[-1]) as file:
            file.write(plots.drawn(figure, plot_format))
    return written
