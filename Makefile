# Every target sets up what it needs in .venv. Pass options as ARGS="encoder=match_lstm".
PYTHON ?= python3
VENV ?= .venv
ARGS ?=
# The build of torch: cpu, or a CUDA build such as cu126. Empty goes by whether a GPU is found.
TORCH ?=
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo train test test-quick lint bench reproduce gpu-check install install-dev install-onnx always

install: $(VENV)/.installed
install-dev: $(VENV)/.installed-dev

# Without torch. It answers with the built-in reader and other ONNX models, and cannot train.
install-onnx: $(BIN)/python
	$(PIP) --no-compile --requirement requirements-onnx.txt
	$(PIP) --no-deps .

$(BIN)/python:
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 14) or sys.exit("error: Python 3.11 to 3.13 is needed, and $(PYTHON) is %d.%d; name another, as in make PYTHON=python3.12" % sys.version_info[:2])'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed-torch: pyproject.toml $(if $(TORCH),always) | $(BIN)/python
	sh scripts/install-torch.sh $(BIN)/python $(TORCH)
	touch $@

$(VENV)/.installed: $(VENV)/.installed-torch
	$(PIP) --editable .
	touch $@

$(VENV)/.installed-all: $(VENV)/.installed-torch
	$(PIP) --editable ".[all]"
	touch $(VENV)/.installed $@

# W&B's sweep schema goes apart: its package pins an old numpy and shares a name with sweeps/.
# So does Transformers 4, the last to have the SQuAD 2.0 scorer that ours is tested against.
$(VENV)/.installed-dev: $(VENV)/.installed-torch
	$(PIP) --editable ".[dev]"
	$(PIP) --no-deps --upgrade --target $(VENV)/share/wandb-sweeps sweeps
	$(PIP) --no-deps --no-compile --upgrade --target $(VENV)/share/transformers-4 "transformers<5"
	touch $(VENV)/.installed $(VENV)/.installed-all $@

demo: install
	@run=runs/demo_$$(date +%Y-%m-%d_%H-%M-%S)_$$$$ && \
	$(BIN)/python train.py experiment=demo run_dir=$$run $(ARGS) && \
	$(BIN)/python scripts/demo_answers.py $$run

train: install
	$(BIN)/python train.py $(ARGS)

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest --quiet --numprocesses 2 --dist worksteal $(ARGS)

test-quick: $(VENV)/.installed-dev
	$(BIN)/python -m pytest --quiet --numprocesses 2 --dist worksteal -m "not slow" $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/.installed-all
	$(BIN)/python -m benchmarks $(ARGS)

gpu-check: $(VENV)/.installed-dev
	@$(BIN)/python scripts/gpu_check.py

reproduce: $(VENV)/.installed-all
	$(BIN)/python -m reproduce $(ARGS)
