# make setup run    install what is missing, build, and open the SGEMM session
# make setup test   the same, then run the tests
# make web          write build/web, static files that run the explorer in a browser
# make install      install under PREFIX (/usr/local); make uninstall removes it
# make dist         write a .deb, a portable tarball and a .zip of build/web into build/dist
# make portable     link build/portable/loopwright, which needs only libc
# make gpu-report   check and time every shipped schedule, and write build/gpu-report.md
# make bench        print the figures of docs/performance.md beside their targets
# make fuzz         try random schedules on random kernels, for 300,000 steps and 5,000 runs on each back end
# make libfuzzer    fuzz the kernel parser, the MLIR reader, the journal and the worker's messages
# make lint         check the format and the direction of includes, and run clang-tidy, luacheck and flake8
# make bench-explorer  measure the terminal UI
# make web-test     test build/web in headless Chromium; make web-lint checks its JavaScript, and make bench-web times it
# make docs         write docs/commands.md from the command table
# make screenshots  make screenshots/*.png from the running program

BUILD ?= build
CFLAGS ?= -O2 -g
WARNINGS = -Wall -Wextra -Wconversion
PROJECT_FLAGS = -std=c11 -D_GNU_SOURCE -I. $(WARNINGS) $(shell pkg-config --cflags lua5.4 2>/dev/null)
CORE_LIBRARIES = -lisl -lgmp -ldl -lm
PROGRAM_LIBRARIES = -llua5.4 -lreadline -lncursesw -ltinfo

WASM_VARIANTS = $(wildcard core/os/*_wasm.c)
CORE_SOURCES = $(sort $(filter-out $(WASM_VARIANTS),$(shell find core -name '*.c')))
PROGRAM_SOURCES = $(sort $(filter-out repl/web/%,$(shell find lua repl -name '*.c')))
SOFTGPU_SOURCES = $(wildcard tests/softgpu/*.c)
UNIT_SOURCES = $(wildcard tests/unit/*_test.c)
UNIT_SUPPORT = $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c))
EMBEDDED_FILES := $(sort $(shell find lua/library scripts -type f ! -name '*.c' ! -name '.*' ! -name '*~' 2>/dev/null))
EMBEDDED_FOLDERS := $(shell find lua/library scripts -type d 2>/dev/null)
C_FILES = $(shell find core lua repl scripts tests -name '*.[ch]')

PACKAGES = gcc libc6-dev pkg-config libisl-dev libgmp-dev liblua5.4-dev libreadline-dev libncurses-dev \
	libcmocka-dev tmux $(if $(and $(CI),$(filter test,$(MAKECMDGOALS))),chromium locales clang libomp-dev) \
	$(if $(filter dist deb,$(MAKECMDGOALS)),dpkg-dev) \
	$(if $(filter dist web web-% bench-web screenshots,$(MAKECMDGOALS)),emscripten dpkg-dev) \
	$(if $(filter dist web-archive web-test,$(MAKECMDGOALS)),zip) \
	$(if $(filter web-test bench-web,$(MAKECMDGOALS)),chromium fonts-dejavu-core imagemagick unzip) \
	$(if $(filter web-lint,$(MAKECMDGOALS)),eslint node-typescript) \
	$(if $(filter test fuzz,$(MAKECMDGOALS)),clang) \
	$(if $(filter libfuzzer%,$(MAKECMDGOALS)),clang libclang-rt-dev) \
	$(if $(filter lint,$(MAKECMDGOALS)),clang-format clang-tidy lua-check flake8) \
	$(if $(filter screenshots,$(MAKECMDGOALS)),xvfb xauth xterm imagemagick fonts-dejavu-core chromium)

# Under -j too, nothing starts before `setup` has ended, and no second make builds beside this one.
SETUP = $(filter setup,$(MAKECMDGOALS))
EARLIER_GOALS = $(filter setup all softgpu,$(MAKECMDGOALS))
PARALLEL = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j $(shell nproc))

objects = $(patsubst %.c,$(BUILD)/objects/%.o,$(1))
UNIT_TESTS = $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(UNIT_SOURCES))

.PHONY: all bench softgpu portable gpu-report fuzz setup run test lint bench-explorer docs screenshots clean
.SUFFIXES:
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/loopwright

$(BUILD)/objects/%.o: %.c | $(SETUP)
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# Each GPU's file becomes a string.
$(BUILD)/gpus.c: $(sort $(wildcard core/target/gpus/*.gpu)) core/target/gpus | $(SETUP)
	@mkdir -p $(@D)
	@{ echo 'const char *const built_in_gpu_files[] = {'; \
		for file in $(filter %.gpu,$^); do sed 's/ *#.*//; s/.*/"&\\n"/' $$file; echo ,; done; echo '0};'; } >$@

$(BUILD)/gpus.o $(BUILD)/embedded.o: %.o: %.c
	$(CC) $(PROJECT_FLAGS) $(CFLAGS) -c $< -o $@

$(BUILD)/libloopwright.a: $(call objects,$(CORE_SOURCES)) $(BUILD)/gpus.o
	@rm -f $@
	$(AR) qcs $@ $^

# A folder changes when a file is added to it or removed.
$(BUILD)/embedded.c: lua/host/embed lua/host/embedded.h $(EMBEDDED_FILES) $(EMBEDDED_FOLDERS) | $(SETUP)
	@mkdir -p $(@D)
	@lua/host/embed $(EMBEDDED_FILES) >$@

$(BUILD)/loopwright: $(call objects,$(PROGRAM_SOURCES)) $(BUILD)/embedded.o $(BUILD)/libloopwright.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(PROGRAM_LIBRARIES) $(CORE_LIBRARIES) -o $@

$(BUILD)/tests/%: $(BUILD)/objects/tests/unit/%.o $(call objects,$(UNIT_SUPPORT)) $(BUILD)/libloopwright.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -lcmocka $(CORE_LIBRARIES) -o $@

# It reads the library's kernels from their Lua.
$(BUILD)/tests/mutation_test: CORE_LIBRARIES += -llua5.4

portable: $(BUILD)/portable/loopwright

# libc stays shared, since the driver, NVRTC and compiled kernels are opened at run time.
$(BUILD)/portable/loopwright: $(call objects,$(PROGRAM_SOURCES)) $(BUILD)/embedded.o $(BUILD)/libloopwright.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -s $^ -Wl,-Bstatic $(PROGRAM_LIBRARIES) $(filter-out -ldl -lm,$(CORE_LIBRARIES)) \
		-Wl,-Bdynamic -ldl -lm -o $@

gpu-report: $(BUILD)/loopwright
	cd $(BUILD) && ./loopwright run scripts/bench/gpu_report.lua

bench: $(BUILD)/loopwright bench-explorer
	@for name in instructions main_loops real_kernels optimized steps exports estimates scaling checks latency cpu cublas; do $< run --trust scripts/bench/$$name.lua || exit; done

softgpu: $(BUILD)/softgpu/libcuda.so.1

$(filter $(BUILD)/tests/softgpu_%,$(UNIT_TESTS)): | $(BUILD)/softgpu/libcuda.so.1

$(call objects,$(SOFTGPU_SOURCES)): PROJECT_FLAGS += -fPIC -fvisibility=hidden

$(BUILD)/softgpu/libcuda.so.1: $(call objects,$(SOFTGPU_SOURCES))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,libcuda.so.1 $^ -lm -o $@

setup:
	@missing=; for package in $(PACKAGES); do \
		dpkg-query -W -f='$${Status}' $$package 2>/dev/null | grep -q 'ok installed' || \
			missing="$$missing $$package"; \
	done; \
	if [ -z "$$missing" ]; then exit 0; fi; \
	if ! command -v apt-get >/dev/null; then \
		echo "This is not Debian: install its own packages for$$missing, then run make without setup." >&2; \
		exit 1; \
	fi; \
	sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
	echo "Installing$$missing"; \
	$$sudo apt-get update -qq; \
	$$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $$missing

run: | $(EARLIER_GOALS)
	@$(MAKE) $(PARALLEL) -s all
	@if [ -t 0 ] && [ -t 1 ]; then exec $(BUILD)/loopwright scripts/sgemm.lua; \
	else exec $(BUILD)/loopwright run scripts/sgemm.lua; fi

test: | $(EARLIER_GOALS)
	+@BUILD=$(BUILD) tests/run

fuzz: $(BUILD)/loopwright softgpu
	LOOPWRIGHT=$(abspath $<) LD_LIBRARY_PATH=$(abspath $(BUILD)/softgpu)$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH} \
		$< run --trust tests/fuzz/main.lua

# A file is tidied again when its object is rebuilt, which is when it or a header that it includes changes.
$(BUILD)/tidy/%.done: $(BUILD)/objects/%.o .clang-tidy
	@mkdir -p $(@D)
	@clang-tidy --quiet $*.c -- $(PROJECT_FLAGS) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

lint: | $(EARLIER_GOALS)
	@clang-format --dry-run -Werror $(C_FILES)
	@tests/layers
	@$(MAKE) $(PARALLEL) -s all
	@! nm -g --defined-only $(BUILD)/libloopwright.a | awk 'NF == 3 { print $$3, "is defined twice" }' | sort | uniq -d | grep .
	@luacheck -q .
	@flake8 --max-line-length 120 tests python lua/library
	@$(MAKE) $(PARALLEL) -s -k $(patsubst %.c,$(BUILD)/tidy/%.done,$(filter %.c,$(C_FILES)))

$(BUILD)/bench/explorer: $(call objects,scripts/bench/explorer_bench.c) $(BUILD)/libloopwright.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(CORE_LIBRARIES) -o $@

bench-explorer: $(BUILD)/bench/explorer $(BUILD)/loopwright
	@$^

docs: $(BUILD)/loopwright
	$(BUILD)/loopwright run -e 'io.write(require("loopwright.manual").reference())' >$(BUILD)/commands.md
	mv $(BUILD)/commands.md docs/commands.md

screenshots: $(BUILD)/loopwright web
	LOOPWRIGHT=$(abspath $<) xvfb-run -a -s '-screen 0 2000x1200x24 -dpi 96' $< run --trust screenshots/make.lua

include repl/web/rules.mk packaging/rules.mk tests/libfuzzer/rules.mk

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)
