"""`qa sweep` and `qa verify`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qa_lightning.cli import options
from qa_lightning.cli.options import printable
from qa_lightning.errors import QAError, missing_extra


def sweep(
    file: Annotated[Path, Argument(help="A W&B sweep file, or the name of one in sweeps/.")],
    overrides: Annotated[
        list[str] | None, Argument(help="key=value overrides for every trial.")
    ] = None,
    jobs: Annotated[int, Option(min=1, help="The number of trials to run at once.")] = 1,
    config_dir: options.ConfigDir = None,
) -> None:
    """Run a grid sweep without a W&B account. Repeat the command to resume it."""
    from qa_lightning.launch.api import launch
    from qa_lightning.launch.composer import Request
    from qa_lightning.launch.sweep_file import SweepFile

    grid = SweepFile.read(file).multirun_overrides(overrides or [])
    if jobs > 1:
        if not (find_spec("hydra_plugins") and find_spec("hydra_plugins.hydra_joblib_launcher")):
            raise missing_extra("--jobs", "parallel")
        grid += ["hydra/launcher=joblib", f"hydra.launcher.n_jobs={jobs}"]

    launch(Request(grid, [config_dir] if config_dir else [], multirun=True))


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
