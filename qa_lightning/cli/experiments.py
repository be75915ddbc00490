"""`qa sweep` and `qa verify`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qa_lightning.cli import options
from qa_lightning.cli.options import printable
from qa_lightning.errors import QAError, missing_extra


def sweep(
    file: Annotated[
        Path,
        Argument(help="A W&B sweep file, the name of one in sweeps/, or a sweep's folder."),
    ],
    overrides: Annotated[
        list[str] | None, Argument(help="key=value overrides for every trial.")
    ] = None,
    jobs: Annotated[
        int | None,
        Option(min=1, help="The number of trials to run at once. The default is one for each GPU."),
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="List and check the trials, and estimate their cost.")
    ] = False,
    config_dir: options.ConfigDir = None,
) -> None:
    """Run a grid sweep without a W&B account, or continue or widen the one in a folder."""
    from qa_lightning.launch.api import launch
    from qa_lightning.launch.composer import Request, has_joblib_launcher
    from qa_lightning.launch.continuing import continued
    from qa_lightning.launch.sweep_file import SweepFile
    from qa_lightning.storage.sweep_plan import holds_sweep

    typed, folders = list(overrides or []), [config_dir] if config_dir else []
    if jobs == 1:
        typed.append("hydra/launcher=basic")
    elif jobs:
        if not has_joblib_launcher():
            raise missing_extra("--jobs", "parallel")
        typed += ["hydra/launcher=joblib", f"hydra.launcher.n_jobs={jobs}"]
    if holds_sweep(file):
        request = continued(file, typed, folders)
    else:
        request = Request(SweepFile.read(file).multirun_overrides(typed), folders, multirun=True)
    launch(replace(request, dry_run=dry_run, job_per_gpu=True))


def verify(
    overrides: Annotated[
        list[str] | None, Argument(help="key=value overrides, as for qa-train.")
    ] = None,
    config_dir: options.ConfigDir = None,
    plugins: options.Plugins = None,
) -> None:
    """Check an embedding, an encoder, a decoder and a loss against their contracts."""
    from qa_lightning.launch import verify

    files = [f"plugins=[{','.join(map(str, plugins))}]"] if plugins else []
    config, failed = verify.small_config([*files, *(overrides or [])], config_dir), []
    parts = f"{config.embedding.name} + {config.encoder['name']} + {config.decoder['name']}"
    if config.loss["name"] != "likelihood":
        parts += f" + {config.loss['name']}"
    print(parts)
    for name, cause in verify.verify(config):
        print(printable(f"  FAILED {name}: {cause}" if cause else f"  ok     {name}"), flush=True)
        if cause:
            failed.append(name)
    if failed:
        raise QAError(f"{parts}: failed: {', '.join(failed)}")


COMMANDS = [sweep, verify]
