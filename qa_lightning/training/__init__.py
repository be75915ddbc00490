"""The LightningModule, its callbacks, the metrics and the run folder."""
