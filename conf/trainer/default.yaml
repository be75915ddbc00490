# The best device present.
accelerator: auto
