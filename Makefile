PYTHON ?= python3
BIN := "$(CURDIR)/.venv/bin"
INSTALLED := .venv/installed
NODE_MODULES := frontend/node_modules/.package-lock.json
DASHBOARD := api/static/index.html
API_TYPES := $(BIN)/python ../scripts/describe_api.py | npm run --silent api-types --
PACKAGES := cli api workers scheduler store migrations ml

# Real data for the demo and for some tests, if there is a copy beside the checkout.
export TOLMACH_DATA ?= $(wildcard ../shared/data)

.PHONY: demo test test-gpu prove lint format install dashboard api-types reference view constraints

demo: install
	$(BIN)/tolmach demo $(ARGS)

test: install
	$(if $(wildcard $(NODE_MODULES))$(CI),cd frontend && npm run --silent test)
	$(BIN)/pytest --numprocesses 3 --dist loadgroup $(ARGS)

test-gpu: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[gpu]'
	$(BIN)/pytest -m gpu $(ARGS)

prove: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt atheris schemathesis
	$(BIN)/pytest -m proof tests/proofs $(ARGS)

lint: $(INSTALLED) $(NODE_MODULES) view
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd build/view && $(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p tolmach
	cd build/view && $(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache ../../benchmarks ../../scripts ../../setup.py
	cd build/view && $(BIN)/lint-imports ../../pyproject.toml --no-cache --no-logo
	cd frontend && $(API_TYPES) --check || { echo "Run make api-types."; exit 1; }
	cd frontend && npm run --silent lint

format: $(INSTALLED) $(NODE_MODULES)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	cd frontend && npm run --silent format

install: $(INSTALLED)
	@$(MAKE) --silent dashboard || echo "Going on without the dashboard, which needs Node.js 20.19 and npm."

dashboard: $(DASHBOARD)

api-types: $(INSTALLED) $(NODE_MODULES)
	cd frontend && $(API_TYPES)

reference: $(INSTALLED)
	$(BIN)/python scripts/describe_recipes.py > docs/reference/recipes.md

$(NODE_MODULES): frontend/package-lock.json
	cd frontend && npm ci

$(DASHBOARD): $(NODE_MODULES) $(shell find frontend -name node_modules -prune -o -type f -print)
	cd frontend && npm run --silent build -- --logLevel warn

# torch goes first, so that nothing that depends on it chooses another build.
$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Tolmach needs Python 3.11 or newer. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt torch
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# The folders as they are installed. Anywhere else, mypy and import-linter pass without having looked.
view:
	rm -rf build/view
	mkdir -p build/view/tolmach
	for path in sdk/*.py sdk/py.typed $(PACKAGES); do ln -s "../../../$$path" build/view/tolmach/; done

# Pins what is installed now.
constraints:
	$(BIN)/pip freeze --all --exclude pip --exclude-editable | sed 's/+cpu$$//' > constraints.txt
