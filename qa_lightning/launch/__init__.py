"""From overrides to configs to jobs: Hydra, sweeps and ranks."""
