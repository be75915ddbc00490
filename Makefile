# Every target sets up what it needs in .venv. Pass options as ARGS="encoder=match_lstm".
PYTHON ?= python3
VENV ?= .venv
ARGS ?=
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo train test lint bench reproduce install install-dev

install: $(VENV)/.installed
install-dev: $(VENV)/.installed-dev

$(VENV)/.installed-torch: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	sh scripts/install-torch.sh $(BIN)/python
	touch $@

$(VENV)/.installed: $(VENV)/.installed-torch
	$(PIP) --editable .
	touch $@

# W&B's sweep schema goes apart: its package pins an old numpy and shares a name with sweeps/.
$(VENV)/.installed-dev: $(VENV)/.installed-torch
	$(PIP) --editable ".[dev]"
	$(PIP) --no-deps --upgrade --target $(VENV)/share/wandb-sweeps sweeps
	touch $(VENV)/.installed $@

demo: install
	@run=runs/demo_$$(date +%Y-%m-%d_%H-%M-%S)_$$$$ && \
	$(BIN)/python train.py experiment=demo run_dir=$$run $(ARGS) && \
	$(BIN)/python scripts/demo_answers.py $$run

train: install
	$(BIN)/python train.py $(ARGS)

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest --quiet --numprocesses 2 --dist worksteal $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: install
	$(BIN)/python -m benchmarks $(ARGS)

reproduce: install
	$(BIN)/python -m reproduce $(ARGS)
