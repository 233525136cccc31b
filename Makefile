# make setup run    install what is missing, build, and open the SGEMM session
# make setup test   the same, then run the tests

BUILD ?= build
CFLAGS ?= -O2 -g
WARNINGS = -Wall -Wextra -Wconversion
PROJECT_FLAGS = -std=c11 -D_GNU_SOURCE -I. $(WARNINGS) $(shell pkg-config --cflags lua5.4 2>/dev/null)
CORE_LIBRARIES = -lisl -lgmp -ldl -lm
PROGRAM_LIBRARIES = -llua5.4 -lreadline -lncursesw -ltinfo

CORE_SOURCES = $(wildcard core/*/*.c)
PROGRAM_SOURCES = $(wildcard lua/*.c repl/*.c)
SOFTGPU_SOURCES = $(wildcard tests/softgpu/*.c)
UNIT_SOURCES = $(wildcard tests/unit/*_test.c)
UNIT_SUPPORT = $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c))

objects = $(patsubst %.c,$(BUILD)/objects/%.o,$(1))
UNIT_TESTS = $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(UNIT_SOURCES))

.PHONY: all softgpu clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/loopwright

$(BUILD)/objects/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/libloopwright.a: $(call objects,$(CORE_SOURCES))
	@rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/loopwright: $(call objects,$(PROGRAM_SOURCES)) $(BUILD)/libloopwright.a
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(PROGRAM_LIBRARIES) $(CORE_LIBRARIES) -o $@

$(BUILD)/tests/%: $(BUILD)/objects/tests/unit/%.o $(call objects,$(UNIT_SUPPORT)) $(BUILD)/libloopwright.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -lcmocka $(CORE_LIBRARIES) -o $@

softgpu: $(BUILD)/softgpu/libcuda.so.1

$(call objects,$(SOFTGPU_SOURCES)): PROJECT_FLAGS += -fPIC -fvisibility=hidden

$(BUILD)/softgpu/libcuda.so.1: $(call objects,$(SOFTGPU_SOURCES))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,libcuda.so.1 $^ -lm -o $@

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)
