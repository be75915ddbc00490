"""Where this process stands among the ranks of a job."""

import os


def under_srun() -> bool:
    """As one task of several. Lightning takes a job with one of these names for a shell."""
    interactive = os.environ.get("SLURM_JOB_NAME") in ("bash", "interactive")
    return int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1 and not interactive


def launched_externally() -> bool:
    """Whether torchrun, srun or `qa-train` itself started this process as one rank of several."""
    return "LOCAL_RANK" in os.environ or under_srun()


def rank() -> int:
    found = os.environ.get("RANK", os.environ.get("SLURM_PROCID", 0))
    return int(found) if launched_externally() else 0
