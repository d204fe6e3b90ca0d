BIN := .venv/bin
PYTEST_ARGS ?=
# Most tests wait for a server for part of their time, so there are more of them at once than cores.
WORKERS ?= 4

.PHONY: demo test test-all lint bench up setup sandbox

demo: setup sandbox
	@$(BIN)/uni-gate demo

test: setup sandbox
	$(BIN)/pytest -n $(WORKERS) --dist loadgroup $(PYTEST_ARGS)

test-all: export UNI_TEST_SLOW = 1
test-all: test

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# One peer talks over a published port, which on the engine of .ci/engine.sh is in that engine's namespace.
bench: setup sandbox
	$(BIN)/uv sync --quiet --frozen --inexact --compile-bytecode --group bench
	$(if $(UNI_TEST_ENGINE_NETNS),nsenter --net=$(UNI_TEST_ENGINE_NETNS)) $(BIN)/python -m tests.benchmarks.main $(BENCH_ARGS)

up:
	@deploy/up.sh "$(REPO)" $(if $(LAUNCHER),--launcher "$(LAUNCHER)") $(if $(BRANCH),--branch "$(BRANCH)")

setup: .venv/.synced

.venv/.synced: pyproject.toml uv.lock
	@scripts/make-environment.sh
	@touch $@

sandbox: setup
	@scripts/install-sandbox.sh
