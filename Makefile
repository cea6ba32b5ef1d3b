# A front for CMake and Ninja. `make help` lists the targets.

JOBS := $(shell nproc)
# Passed on by `make run`, `make bench`, `make test-install` and `make test-partitions`.
ARGS :=
# A GoogleTest filter. If it is set, `make check` runs only the tests that match it.
TEST :=
# How long `make fuzz` runs each fuzzer.
SECONDS := 60
# `make install` writes under $(DESTDIR)$(PREFIX), and nowhere else.
PREFIX ?= /usr/local

CONFIGURE = cmake -S . -G Ninja --log-level=WARNING
CLANG = -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_BUILD_TYPE=Debug -DSAFEGATE_WERROR=ON
# Most of a file's compile time goes on its headers. A unity build reads them once for many files, and inlines across them.
UNITY = -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=24
RELEASE = -DCMAKE_BUILD_TYPE=Release $(UNITY)
CCACHE = -DCMAKE_C_COMPILER_LAUNCHER=ccache -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
DEBUG = $(CLANG) $(UNITY) $(CCACHE) -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=mold
# `make test` names build-release here, whose end-to-end and integration programs then test the sanitized gateways too.
BLACK_BOX_FOLDER ?=
SANITIZED = $(DEBUG) -DCMAKE_CXX_FLAGS=-O1 -DCMAKE_CXX_FLAGS_DEBUG=-g1 -DSAFEGATE_BLACK_BOX_FOLDER='$(BLACK_BOX_FOLDER)'
# The end-to-end tests mostly wait, so more of them run at once than there are cores.
CTEST = ctest --output-on-failure --no-tests=error -j8
SOURCES = $(shell find src bench tests -name '*.cpp' -o -name '*.h')
SCRIPTS = $(shell grep -rlIE '^.(!/bin/| shellcheck shell=)(ba)?sh' .ci bench tools tests --exclude-dir=node_modules)
PYTHON = $(shell find bench tests -name '*.py' -not -path '*/node_modules/*')
# The console, and the tests that run in Node.
WEB = src/admin/console tests/console tests/telemetry tests/webhooks
NPM_INSTALL = [ tests/node_modules/.package-lock.json -nt tests/package-lock.json ] || \
	npm ci --prefix tests --ignore-scripts --no-audit --no-fund
NPM_BIN = tests/node_modules/.bin
PRETTIER = $(NPM_BIN)/prettier --print-width 120 --log-level warn $(WEB) tests/eslint.config.mjs src/script/safegate.d.ts tests/script/types

.DEFAULT_GOAL := build
.NOTPARALLEL:
.PHONY: build run demo cluster-demo bench check test test-release test-asan test-tsan test-fuzz fuzz lint format clean \
	webhooks-demo help install package test-install test-partitions test-packages lint-style lint-tidy \
	asan-tree asan-build tsan-build

build: ## Build build/safegate and build/safegate-bench
	@tools/install-packages build
	$(CONFIGURE) -B build $(RELEASE) -DSAFEGATE_TESTS=OFF
	ninja -C build -j$(JOBS)

run: build ## Build and start the gateway; ARGS='--shards 2' adds flags
	@tools/install-packages demo
	build/safegate serve $(ARGS)

install: build ## Build and install under PREFIX=/usr/local; DESTDIR stages it
	$(if $(filter /%,$(firstword $(PREFIX))),,$(error PREFIX must be an absolute path, and is '$(PREFIX)'))
	umask 022 && DESTDIR='$(DESTDIR)' cmake --install build --prefix '$(PREFIX)'

package: build ## Build a Debian package, build/safegate_VERSION_ARCH.deb
	@tools/install-packages package
	umask 022 && cpack --config build/CPackConfig.cmake

demo: build ## Show a retry and a callback, in a few seconds
	@tools/install-packages demo
	@tools/demo build

webhooks-demo: build ## Send a webhook, verify one and run a schedule, in a few seconds
	@tools/install-packages demo
	@tools/webhooks-demo build

cluster-demo: build ## Run three brokers, three gateways and HAProxy, and lose a gateway and a broker under load
	@tools/install-packages cluster
	@tools/cluster-demo build $(ARGS)

bench: build ## Compare safegate with nginx and HAProxy; ARGS='--rounds 11' adds flags
	@tools/install-packages bench
	build/safegate-bench compare $(ARGS)

check: ## The unit, simulation and core end-to-end tests, on a quick build; TEST='Suite.Name*' for chosen tests
	@tools/install-packages $(if $(TEST),test,check)
	$(CONFIGURE) -B build-check $(DEBUG)
	ninja -C build-check -j$(JOBS)
	$(if $(TEST),tools/run-tests build-check '$(TEST)',$(CTEST) --test-dir build-check -L 'unit|e2e-core')

# Each stage of tests spends much of its time waiting, so the next stage is compiled meanwhile.
test: export BLACK_BOX_FOLDER = $(CURDIR)/build-release
test: test-packages ## Everything that CI runs: the next five targets
	MAKE='$(MAKE)' tools/overlap test-release lint-style asan-build
	MAKE='$(MAKE)' tools/overlap test-asan tsan-build
	MAKE='$(MAKE)' tools/overlap test-tsan lint-tidy
	@$(MAKE) --no-print-directory test-fuzz

# `make test` leaves most tests to the sanitized stages. It runs here only the core suites, and those that a sanitized
# build skips or shortens.
UNSANITIZED_PROGRAMS = e2e_tests integration_tests cluster_simulation_tests
UNSANITIZED_TESTS = ^(e2e-(core|limits|cluster)-.*|cluster_simulation|console|integration-balancer|webhooks-addresses)$$
test-release: test-packages ## The tests, on an optimised build with warnings as errors
	$(CONFIGURE) -B build-release $(RELEASE) $(CCACHE) -DSAFEGATE_WERROR=ON
	ninja -C build-release -j$(JOBS) $(if $(BLACK_BOX_FOLDER),$(UNSANITIZED_PROGRAMS))
	$(CTEST) --test-dir build-release $(if $(BLACK_BOX_FOLDER),-R '$(UNSANITIZED_TESTS)')

lint: lint-style lint-tidy ## clang-format, shellcheck, flake8, mypy, Prettier, tsc, ESLint and clang-tidy

lint-style: test-packages
	@clang-format --dry-run --Werror $(SOURCES)
	shellcheck $(SCRIPTS)
	flake8 --max-line-length 120 $(PYTHON)
	mypy --strict --cache-dir build-lint/mypy bench
	$(PRETTIER) --check
	for project in $(WEB) tests/script/types; do $(NPM_BIN)/tsc --project $$project || exit; done
	$(NPM_BIN)/eslint --config tests/eslint.config.mjs --max-warnings 0 $(WEB)

lint-tidy: test-packages
	$(CONFIGURE) -B build-lint $(CLANG) -DSAFEGATE_SANITIZE=fuzzer-no-link \
		-DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0
	tools/tidy build-lint $(JOBS)

test-asan: asan-build ## The tests under AddressSanitizer and UndefinedBehaviorSanitizer
	tools/sanitized $(CTEST) --test-dir build-asan

test-fuzz: ## Each fuzzer for five seconds, from a fixed seed
	@SEED=1 $(MAKE) --no-print-directory fuzz SECONDS=5

test-tsan: tsan-build ## The threaded tests under ThreadSanitizer
	tools/sanitized $(CTEST) --test-dir build-tsan

test-install: ## As root: the package, its service and the image on clean Debian systems, and the manifest
	@tools/install-packages containers
	tests/install/run $(ARGS)

test-partitions: build ## As root: cut the links of a cluster under load, between network namespaces
	@tools/install-packages partitions
	tests/partitions/run build $(ARGS)

fuzz: asan-tree ## Each fuzzer for a minute; SECONDS=600 for longer, FUZZERS='a b' for some
	ninja -C build-asan -j$(JOBS) fuzzers
	tools/sanitized tools/fuzz build-asan $(SECONDS) $(JOBS) $(FUZZERS)

format: ## Rewrite the sources as clang-format and Prettier want them
	@tools/install-packages format
	@clang-format -i $(SOURCES)
	@$(NPM_INSTALL)
	@$(PRETTIER) --write

clean: ## Remove every build folder; safegate-data stays
	rm -rf build build-check build-release build-lint build-asan build-tsan build-install tests/node_modules \
		third_party/unpacked

help: ## Show this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-15s %s\n", $$1, $$2 }' Makefile

test-packages:
	@tools/install-packages test
	@$(NPM_INSTALL)

asan-tree: test-packages
	$(CONFIGURE) -B build-asan $(SANITIZED) -DSAFEGATE_SANITIZE=address,undefined,fuzzer-no-link

asan-build: asan-tree
	ninja -C build-asan -j$(JOBS)

tsan-build: test-packages
	$(CONFIGURE) -B build-tsan $(SANITIZED) -DSAFEGATE_SANITIZE=thread
	ninja -C build-tsan -j$(JOBS)
