PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
INSTALLED := .venv/.installed
WITHOUT_TORCH := .venv/without-torch.txt

# The way from an export to an alert, without a browser, a cluster or the training of a network.
QUICK := $(addprefix tests/, io/readings/test_exports.py core/clock windows expected model methods/monitors \
	alerts stored scoring/test_status.py scoring/test_health.py scoring/test_sensor_level.py)

.PHONY: demo quick test lint
.DEFAULT_GOAL := $(INSTALLED)
.DELETE_ON_ERROR:

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) -c constraints.txt -e '.[dev]'
	touch $@

# The default method needs no torch, which on Linux brings 3 GB of CUDA with it.
$(WITHOUT_TORCH): pyproject.toml | $(BIN)/python
	$(BIN)/python -c "import tomllib; project = tomllib.load(open('$<', 'rb'))['project']; \
		print(*(one for one in project['dependencies'] if not one.startswith('torch')), sep='\n')" > $@
	$(PIP) -r $@
	$(PIP) --no-deps -e .

demo: $(WITHOUT_TORCH)
	$(BIN)/puad demo build/demo

quick: $(INSTALLED)
	$(BIN)/pytest $(QUICK) --deselect tests/alerts/test_alerts.py::test_any_method_gives_reasons

# Many tests start puad anew. Where Python may write no bytecode, each would compile it again.
test: $(INSTALLED)
	$(BIN)/python -m compileall -q pumacli
	$(BIN)/pytest -n 2 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
