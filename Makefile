PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(PYTHON) install.py $(INSTALL_FLAGS)
REQUIREMENTS := requirements.txt constraints.txt pyproject.toml

.PHONY: app test lint

app: .venv/app-installed
	$(BIN)/verbicl app $(ARGS)

test: .venv/tests-installed
	$(if $(ARGS),,npm test --silent)
	OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/tests-installed node_modules/installed
	npm run --silent lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

.venv/app-installed: $(REQUIREMENTS)
	$(INSTALL)
	touch $@

.venv/dev-installed: $(REQUIREMENTS) requirements-dev.txt
	$(INSTALL) --dev
	touch .venv/app-installed $@

.venv/tests-installed: .venv/dev-installed
	-command -v chromium-headless-shell || command -v chromium || command -v chromium-browser \
		|| command -v google-chrome || $(BIN)/playwright install chromium
	touch $@

node_modules/installed: package.json package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund
	touch $@
