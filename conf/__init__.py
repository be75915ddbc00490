"""Hydra configs, installed as the package qa_lightning.conf."""
