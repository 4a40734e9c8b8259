PYTHON ?= python3
VENV ?= .venv
CASE ?= duplicate
BIN := $(VENV)/bin
LEDGERLY := case_studies/ledgerly
PARALLEL := --numprocesses=auto --dist=worksteal

.PHONY: demo test test-quick test-lowest lint bench simulate

demo: $(VENV)/.installed
	$(BIN)/rolegraph run $(LEDGERLY)/investigation.yaml --input @$(LEDGERLY)/cases/$(CASE).json

# Everything. With ROLEGRAPH_FULL=1, as in CI, long sweeps take their full size.
test: $(VENV)/.installed
	$(BIN)/pytest $(PARALLEL) $(ARGS)

test-quick: $(VENV)/.installed
	$(BIN)/pytest $(PARALLEL) -m 'not (slow or postgres or temporal or browser)' $(ARGS)

# The oldest versions that pyproject.toml allows, of the dependencies and of the extras.
test-lowest: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv venv --quiet --clear --python $(PYTHON) $(VENV)-lowest
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(VENV)-lowest --resolution lowest-direct \
		--editable '.[anthropic,bedrock,dev,gemini,mcp,ollama,openai,otel,postgres,server,temporal]'
	$(VENV)-lowest/bin/pytest $(PARALLEL) $(ARGS)

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy src
	for folder in benchmarks nodes case_studies/*/; do $(BIN)/mypy $$folder || exit; done
	$(BIN)/lint-imports

bench: $(VENV)/.installed
	$(BIN)/python -m benchmarks.speed $(ARGS)

simulate: $(VENV)/.installed
	PYTHONPATH=tests $(BIN)/python -m support.simulation $(ARGS)

$(VENV)/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Rolegraph needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	touch $@
