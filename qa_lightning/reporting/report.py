"""`qa report`: which report some paths call for, and its files."""

import re
from collections.abc import Sequence
from pathlib import Path

from qa_lightning.atomic import atomic_write, write_text
from qa_lightning.errors import QAError
from qa_lightning.reporting import plots
from qa_lightning.reporting.ablation import Ablation
from qa_lightning.reporting.pages import Report
from qa_lightning.reporting.run_list import find_runs
from qa_lightning.reporting.run_report import run_report
from qa_lightning.reporting.sweep_report import sweep_report
from qa_lightning.reporting.systems import load_systems
from qa_lightning.storage.run_folder import RunFolder

# How each kind of file that a report writes begins, in this release and in earlier ones. A table
# to which a user has added a column or a caption is no longer ours.
OURS = {
    ".html": rb"<!doctype html>.{0,300}default-src 'none'; img-src data:; style-src",
    ".csv": rb"\xef\xbb\xbf[^\n]*,((B )?class|seconds|published F1|parameters,run)\r?\n",
    ".md": rb"[^\n]*\| seeds \|[^\n]*(seconds|published F1) \|\r?\n.*\|\s*\Z",
    ".tex": rb"(%[^\n]*\n)*\\begin\{tabular\}[^\n]*\n[^\n]*\n[^\n]*seeds & .*\\end\{tabular\}\s*\Z",
    ".svg": rb"<\?xml.{0,1000}<dc:title>Matplotlib",
    ".pdf": rb"%PDF.*/Creator \(Matplotlib",
}


def is_ours(path: Path) -> bool:
    return bool(re.match(OURS[path.suffix.lower()], path.read_bytes(), re.DOTALL))


def build_report(
    paths: Sequence[Path],
    data: Sequence[Path],
    columns: str | None,
    unanswerable: str | None,
    baseline: str | None,
    plugins: Sequence[Path],
) -> Report:
    """`plugins` are for the commands that the page shows."""
    inside = {path: [] if RunFolder(path).holds_run else find_runs(path) for path in paths}
    if len(paths) <= 2 and len(data) <= 1 and not baseline and not any(inside.values()):
        systems, rule = load_systems(paths, data[0] if data else None, columns, unanswerable)
        return run_report(systems, rule, plugins)
    for path in paths:
        if not (inside[path] or RunFolder(path).holds_run):
            cause = "it holds no run" if path.exists() else "no such folder"
            raise QAError(
                f"{path}: {cause}; a table is made of runs, and --baseline, several --data or "
                "more than two paths ask for a table"
            )
    folders = [run for path in paths for run in inside[path] or [RunFolder(path)]]
    ablation = Ablation(folders, data, columns, unanswerable, baseline)
    return sweep_report(", ".join(map(str, paths)), ablation)


def files_beside(report: Report, output: Path, plot_format: str) -> dict[Path, bytes]:
    """Their names are ours, so they have two suffixes and keep clear of a user's."""
    files = {end: text.encode(errors="backslashreplace") for end, text in report.tables.items()}
    for name, figure in report.figures.items():
        files[f"{name}.{plot_format}"] = plots.drawn(figure, plot_format)
    return {output.with_suffix(f".{ending}"): contents for ending, contents in files.items()}


def write_report(report: Report, output: Path, beside: dict[Path, bytes]) -> None:
    write_text(output, report.page(list(beside)))
    for path, contents in beside.items():
        with atomic_write(path) as file:
            file.write(contents)
