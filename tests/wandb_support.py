"""Ways to run W&B's own commands, and to point its client at the stand-in."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import wandb

from tests.support import finish, qa, start
from tests.wandb_stand_in import StandIn


@contextmanager
def logged_in():
    """Inside it, this process and those that it starts have an account at a new stand-in."""
    with StandIn() as server, pytest.MonkeyPatch.context() as patch:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        wandb.teardown()  # the client reads its environment once
        for name, value in server.environment().items():
            patch.setenv(name, value)
        try:
            yield server
        finally:
            wandb.teardown()
            server.shutdown()
    assert not server.unknown, f"the stand-in could not answer {server.unknown}"


def wandb_command(*arguments, **environment):
    return "".join(finish(start("-m", "wandb", *arguments, **environment)))


def leet(*arguments):
    """The JSON lines that one of the viewer's commands prints."""
    command = [sys.executable, "-m", "wandb", "leet", *arguments]
    return [json.loads(line) for line in subprocess.check_output(command, text=True).splitlines()]


def dashboard_folder(capsys, folder):
    capsys.readouterr()
    qa("dashboard", folder, "--no-open")
    (line,) = capsys.readouterr().out.splitlines()
    return Path(line)
