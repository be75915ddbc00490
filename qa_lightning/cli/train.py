"""`qa-train`, which is also `python train.py`."""

import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from typing import NoReturn

from qa_lightning.cli import process
from qa_lightning.errors import QAError, complain, one_line_errors
from qa_lightning.launch.api import launch
from qa_lightning.training.process import rank


def main(arguments: Sequence[str] | None = None) -> None:
    process.set_up()
    with one_line_errors():
        from qa_lightning.launch.composer import Request, argument_parser, composer

    parser = argument_parser()  # Hydra's own flags
    parser.error = _refuse  # type: ignore[method-assign]
    parser.add_argument("--dry-run", action="store_true", help="With -m, only check and estimate")
    _refuse_repeated_flags(arguments)
    flags = parser.parse_intermixed_args(arguments)
    folders = [folder for folder in (flags.config_path, flags.config_dir) if folder]
    folders = [f.removeprefix("file://") for f in folders]
    name = flags.config_name or "train"
    request = Request(flags.overrides, folders, name, flags.multirun, flags.dry_run)
    with one_line_errors():
        if flags.experimental_rerun:
            raise QAError("--experimental-rerun: use --config-dir RUN --config-name config")
        if flags.help or flags.hydra_help or flags.cfg or flags.info or flags.shell_completion:
            with composer(request, bool(flags.overrides) and not flags.shell_completion) as opened:
                return opened.show(parser, flags)
        if flags.resolve:
            raise QAError("--resolve: goes with --cfg or --help")
        if rank() == 0:  # importing torch and reading a new data set each take a while
            print("Loading torch and preparing the data...", flush=True)
        launch(request)


def _refuse_repeated_flags(arguments: Sequence[str] | None) -> None:
    """Hydra's parser would keep only the last value."""
    counter = ArgumentParser(add_help=False, allow_abbrev=False)
    for name in ("dir", "path", "name"):
        counter.add_argument(f"--config-{name}", f"-c{name[0]}", action="append", nargs="?")
    counter.add_argument("--cfg", "-c", action="append", nargs="?")
    for name, values in vars(counter.parse_known_args(arguments)[0]).items():
        if len(set(values or ())) > 1:
            _refuse(f"--{name.replace('_', '-')}: is given more than once, and takes one value")


def _refuse(message: str) -> NoReturn:
    complain(QAError(message))
    sys.exit(2)
