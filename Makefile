PYTHON ?= python3

.PHONY: demo test check test-oldest

# The demo's environment is the base install, without PyTorch.
demo: .venv-demo/installed
	.venv-demo/bin/aaver demo

test: .venv/installed
	.venv/bin/pytest

# The same tests with the oldest release of each library that pyproject.toml admits.
test-oldest: .venv-oldest/installed
	.venv-oldest/bin/pytest

check: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --editable .
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --editable '.[train,serve,video,postgres,ray,dev]'
	touch $@

.venv-oldest/installed: pyproject.toml scripts/oldest.py
	$(PYTHON) -m venv --clear $(@D)
	$(PYTHON) scripts/oldest.py > $(@D)/oldest.txt
	$(@D)/bin/pip install --quiet --constraint $(@D)/oldest.txt --editable '.[train,serve,video,postgres,ray,dev]'
	touch $@
