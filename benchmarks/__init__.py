"""Speed and memory, beside stated baselines. Run `make bench` on an idle machine."""
