PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

# The way from an export to an alert, without a browser, a cluster or the training of a network.
QUICK := $(addprefix tests/, io/readings/test_exports.py clock windows bagging sensors scorers views monitors model \
	alerts condition/test_status.py stored scoring/health scoring/test_alerting.py scoring/test_sensor_level.py)

.PHONY: demo quick test lint

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/puad demo build/demo

quick: $(INSTALLED)
	$(BIN)/pytest $(QUICK) --deselect tests/alerts/test_alerts.py::test_any_method_gives_reasons

test: $(INSTALLED)
	$(BIN)/pytest -n 2

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
