PYTHON ?= python3
VENV ?= .venv
CASE ?= duplicate
PORT ?= 8400
BIN := $(VENV)/bin
LEDGERLY := case_studies/ledgerly
PARALLEL := --numprocesses=auto --dist=worksteal

.PHONY: demo serve test test-quick test-lowest lint docs bench simulate

demo: $(VENV)/.installed
	$(BIN)/rolegraph run $(LEDGERLY)/investigation.yaml --input @$(LEDGERLY)/cases/$(CASE).json

# Ledgerly as a service, with a few tickets. A large refund needs two leads, so each gets a link.
serve: export ROLEGRAPH_JOURNAL ?= .rolegraph/serve.db
serve: export LEDGERLY_DB ?= .rolegraph/serve-ledger.db
serve: $(VENV)/.installed
	@for case in large_duplicate unknown_account disputed pending_charge duplicate proration; do \
		$(BIN)/rolegraph submit $(LEDGERLY)/production.yaml --run-id $$case \
			--input @$(LEDGERLY)/cases/$$case.json >/dev/null || exit; done
	@for lead in ann bob; do printf 'Sign in as %s: ' $$lead; \
		$(BIN)/rolegraph token $$lead --group leads --link http://127.0.0.1:$(PORT) || exit; done
	@exec $(BIN)/rolegraph serve $(LEDGERLY)/production.yaml --port $(PORT)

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

# The manual as a site, in site/. A broken link, anchor or reference fails the build.
docs: $(VENV)/.docs-installed
	$(BIN)/zensical build --clean --strict

bench: $(VENV)/.installed
	$(BIN)/python -m benchmarks.speed $(ARGS)

simulate: $(VENV)/.installed
	PYTHONPATH=tests $(BIN)/python -m support.simulation $(ARGS)

$(VENV)/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Rolegraph needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	touch $@

$(VENV)/.docs-installed: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[docs]'
	touch $@
