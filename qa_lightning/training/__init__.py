"""The LightningModule and DataModule, and what surrounds a fit: callbacks and loggers."""
