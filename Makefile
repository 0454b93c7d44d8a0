PYTHON ?= python3
BIN := .venv/bin
# The labelled mail and the lists of domains. docs/internals/model.md describes both.
CORPUS ?= ../shared/corpus
DOMAINS ?= ../shared/domains
MAIL := build/corpus/train build/corpus/dev

.PHONY: demo test dovecot lint chaos fuzz bench model accuracy robustness ablation accidents senders costly replay history waits

demo: .venv/.runtime
	@$(BIN)/postsift demo

# Many tests wait for a server, so five at a time suit even two CPUs. They start hundreds of Pythons,
# so the bytecode is kept even where the environment says otherwise.
test: .venv/.test
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 5 --dist loadgroup --no-loadscope-reorder

# Debian 12's and 13's Dovecot for the tests, each in a chroot. It needs root and debootstrap.
dovecot: .venv/.test
	PYTHONPATH=tests $(BIN)/python -m servers.dovecot

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

model: .venv/.runtime | build/corpus/train
	$(BIN)/postsift train build/corpus/train training/model-written -o filterlib/default.model \
	    --domains $(DOMAINS) --flag 0.4 $(addprefix --dated ,zh-2005 en-2002 en-2007 en-office)

# `make bench BENCH=--quick` takes a sample and leaves docs/internals/speed.md alone.
bench: .venv/.bench .venv/.test | $(MAIL)
	PYTHONPATH=tests bench/offline $(BIN)/python -m bench.speed $(BENCH)

accuracy: .venv/.bench | $(MAIL)
	bench/offline $(BIN)/python -m bench.accuracy

replay: .venv/.bench .venv/.test | $(MAIL)
	$(BIN)/python -m bench.learning
	PYTHONPATH=tests $(BIN)/python -m bench.learning_daemon

robustness ablation accidents senders: .venv/.bench | $(MAIL)
	$(BIN)/python -m bench.$@

history: .venv/.test
	PYTHONPATH=tests $(BIN)/python -m bench.history $(BENCH)

waits: .venv/.test | $(MAIL)
	PYTHONPATH=tests $(BIN)/python -m bench.waits $(BENCH)

costly: .venv/.runtime
	$(BIN)/python -m bench.costly

# `make chaos CHAOS=--shared` breaks the PostgreSQL that two daemons share.
chaos: .venv/.test
	PYTHONPATH=tests $(BIN)/python -m bench.chaos $(CHAOS)

fuzz: .venv/.test .venv/.fuzz
	for target in message smtp milter spamd; do \
	    PYTHONPATH=tests $(BIN)/python -m fuzz $$target || exit; \
	    PYTHONPATH=tests $(BIN)/python -m fuzz $$target 60 --compiled || exit; \
	done
	$(BIN)/python -m fuzz.slow

$(MAIL): build/corpus/%:
	rm -rf $@.part && mkdir -p $@.part
	for archive in $* $*-recent; do \
	    tar -xf $(CORPUS)/$$archive.tar.xz -C $@.part --strip-components=1 || exit; \
	done
	mv $@.part $@

# Installing compiles the modules that have a .pxd file, so it is redone when one of them changes.
TYPED := $(shell find filterlib daemon -name '*.pxd')
.venv/.runtime: pyproject.toml hatch_build.py $(TYPED) $(TYPED:.pxd=.py)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.test .venv/.fuzz .venv/.lint .venv/.bench: .venv/.%: .venv/.runtime
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@
