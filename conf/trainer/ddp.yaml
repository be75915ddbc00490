# Trains on every GPU of this machine. For several machines, see docs/sweeps.md.
devices: auto
precision: auto
