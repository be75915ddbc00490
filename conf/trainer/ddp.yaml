# Trains on every GPU of this machine. For several machines, see docs/training.md.
devices: auto
precision: auto
