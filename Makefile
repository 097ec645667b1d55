# A front for Meson. Only demo, test and the other targets that name a list in tools/packages
# install anything.

# Debian's own interpreter is the one that sees Debian's pytest and mypy.
PYTHON ?= /usr/bin/python3
SHARED ?= $(or $(WAKELINE_SHARED),../shared)
TRACES ?= build/traces
# A build in which warnings are errors.
STRICT ?= build-strict

.PHONY: all demo test test-all test-tools lint-all test-sanitized test-threads test-web lint lint-web fuzz bench clean

all: build/build.ninja
	ninja -C build

SANITIZED = -Db_sanitize=address,undefined -Db_ndebug=false -Doptimization=1
build-asan/build.ninja: OPTIONS = $(SANITIZED) -Dc_args='-fno-sanitize-recover=all -g1'
build-tsan/build.ninja: OPTIONS = -Db_sanitize=thread -Db_ndebug=false -Doptimization=1 -Dc_args=-g1
build-strict/build.ninja: OPTIONS = -Dwerror=true -Db_lto=false
build-fuzz/build.ninja: export CC = clang
build-fuzz/build.ninja: OPTIONS = $(SANITIZED) -Db_lundef=false \
	-Dc_args='-fno-sanitize-recover=all -fsanitize=fuzzer-no-link'
%/build.ninja:
	meson setup $* $(OPTIONS)

demo:
	@tools/install-packages build
	@$(MAKE) --no-print-directory all
	build/wakeline why examples/postgres.data --top 1

test:
	@tools/install-packages build test
	@$(MAKE) --no-print-directory test-in-build

test-all: test test-web test-python test-packages

lint-all: lint lint-web lint-python

# All that test-all and lint-all would install.
test-tools: web/node_modules python-environment
	@tools/install-packages build test lint web deb test-packages

test-sanitized:
	@tools/install-packages build test
	@$(MAKE) --no-print-directory test-in-build-asan

THREADED_TESTS = $(addprefix tests/cli/,trace/test_jobs.py analysis/test_findings_jobs.py export/test_export.py server)

# GLib hands its slices from thread to thread under locks that the sanitizer cannot see.
test-threads:
	@tools/install-packages build test
	@G_SLICE=always-malloc TSAN_OPTIONS=suppressions=$(CURDIR)/tests/threads.supp \
		$(MAKE) --no-print-directory test-in-build-tsan PYTEST_ARGS="$(THREADED_TESTS) $(PYTEST_ARGS)"

# Configures again, since cmocka may have been installed only now.
test-in-%: %/build.ninja
	meson setup --reconfigure $* >/dev/null
	meson test -C $* --print-errorlogs --timeout-multiplier 20
	ninja -C $*
	WAKELINE=$*/wakeline WAKELINE_SHARED=$(SHARED) $(PYTHON) -m pytest -q -n auto $(PYTEST_ARGS)

lint:
	@tools/install-packages build test lint
	@$(MAKE) --no-print-directory $(STRICT)/build.ninja
	PYTHON=$(PYTHON) tools/lint $(STRICT)

fuzz:
	@tools/install-packages build test fuzz
	@$(MAKE) --no-print-directory all build-fuzz/build.ninja
	ninja -C build-fuzz tests/fuzz/fuzz tests/fuzz/unchecked-wakeline
	$(PYTHON) tools/fuzz.py build-fuzz $(addprefix --seconds ,$(SECONDS)) $(TARGETS)

test-web: web/node_modules
	@tools/install-packages build web
	@$(MAKE) --no-print-directory all
	node web/tests/all.js

lint-web: web/node_modules
	cd web && npx tsc && npx eslint .

# Debian's npm conflicts with a Node.js from elsewhere, which serves as well.
web/node_modules: web/package-lock.json
	@command -v node >/dev/null && command -v npm >/dev/null || tools/install-packages node
	cd web && npm ci --ignore-scripts --no-audit --no-fund
	@touch $@

TIMES_PAGE = $(filter view,$(or $(CASES),view))
bench: $(if $(TIMES_PAGE),web/node_modules)
	@tools/install-packages build bench $(if $(TIMES_PAGE),web)
	@$(MAKE) --no-print-directory all $(TRACES)
	@if command -v micromamba >/dev/null; then $(MAKE) --no-print-directory python-package; fi
	$(PYTHON) bench/make_traces.py $(TRACES)
	$(PYTHON) bench/run.py --traces $(TRACES) $(addprefix --perf-data ,$(PERF_DATA)) \
		$(addprefix --runs ,$(RUNS)) $(CASES)

PREFIX ?= /usr/local
STAGE = $(CURDIR)/build/stage

.PHONY: install uninstall deb test-packages

# The prefix is in no compiled file, so changing it builds nothing again.
install: build/build.ninja
	meson configure build --prefix "$(PREFIX)" >/dev/null
	DESTDIR="$(DESTDIR)" meson install -C build --quiet
	@case "$(DESTDIR)$(PREFIX)" in /usr | /usr/local) ldconfig || true ;; esac

uninstall:
	rm -rf "$(STAGE)"
	@$(MAKE) --no-print-directory install DESTDIR="$(STAGE)"
	packaging/uninstall "$(STAGE)" "$(abspath $(DESTDIR))"

deb:
	@tools/install-packages build deb
	rm -rf "$(STAGE)" build/wakeline_*.deb
	@$(MAKE) --no-print-directory install PREFIX=/usr DESTDIR="$(STAGE)"
	packaging/build-deb "$(STAGE)" build

test-packages: deb
	@tools/install-packages test test-packages
	$(PYTHON) -m pytest -q tests/packages $(PYTEST_ARGS)

# bench/make_traces.py makes up those that this does not give.
build/traces:
	rm -rf $@.part && mkdir -p $@.part
ifneq ($(wildcard $(SHARED)/traces/large),)
	zstd -qd $(addprefix $(SHARED)/traces/large/,perf.data.zst trace.dat.zst perfetto.pftrace.zst) \
		--output-dir-flat $@.part
	tar --zstd -xf $(SHARED)/traces/large/lttng.tar.zst -C $@.part --no-same-owner
endif
	chmod -R u+w $@.part && mv $@.part $@

clean:
	rm -rf build build-asan build-fuzz build-strict build-tsan

.PRECIOUS: %/build.ninja

# Debian 12 lacks pyarrow, Polars, DuckDB and ruff, so these come from conda-forge.
CONDA = $(CURDIR)/build/python/env
# Only the modules that the tests use are compiled, once, as they are first imported.
WITH_CONDA = PYTHONDONTWRITEBYTECODE= PATH="$(CONDA)/bin:$$PATH"
IN_CONDA = $(WITH_CONDA) $(CONDA)/bin/python
PIP_INSTALL = $(IN_CONDA) -m pip install --quiet --no-index --force-reinstall --root-user-action=ignore

.PHONY: python-environment python-package python-test-package test-python lint-python

python-environment: tools/packages/python.conda
	@cmp -s $< $(CONDA)/packages || { \
		command -v micromamba >/dev/null || { echo "This needs micromamba, which installs the" \
			"packages in $< from conda-forge. Put it on the PATH."; exit 1; }; \
		echo "Installing the packages of $< in $(CONDA)"; rm -rf $(CONDA) && \
		micromamba create --quiet --yes --no-pyc -p $(CONDA) -c conda-forge $$(sed 's/#.*//' $<) && \
		cp $< $(CONDA)/packages; }

# Optimised, for make bench.
python-package: python-environment
	@tools/install-packages build
	$(PIP_INSTALL) --no-build-isolation --config-settings=build-dir=build/python/wheel .

python-test-package: python-environment
	@tools/install-packages build test test-python
	$(WITH_CONDA) tools/build-test-wheel build/python/tested
	$(PIP_INSTALL) build/python/tested/wheel/*.whl

test-python: python-test-package
	$(IN_CONDA) -m pytest -q tests/python $(PYTEST_ARGS)

# The build writes a part of the package, and mypy keeps quiet about site-packages: hence the copy.
lint-python: python-test-package
	$(IN_CONDA) -m ruff check
	rm -rf build/python/typed && mkdir build/python/typed
	cp -r $(CONDA)/lib/python3.12/site-packages/wakeline build/python/typed
	$(IN_CONDA) -m mypy --config-file pyproject.toml build/python/typed/wakeline python/*.py examples/*.py
