# `make test` and `make test-all`. Parts add what their tests need built to TEST_NEEDS or
# TEST_ALL_NEEDS. pytest runs the cmocka programs too, so that there is one count.
PYTEST = TRACEDUMP_BUILD=$(abspath $(BUILD)) $(VENV)/bin/pytest -q --timeout 300 $(PYTEST_FLAGS)
PYTEST_FLAGS ?= -n 2
UNIT_TESTS = $(patsubst tests/%.c,$(BUILD)/%,$(call find,tests/unit,*_test.c))

.PHONY: test test-slow test-all test-needs
test-needs: all $$(UNIT_TESTS) $$(TEST_NEEDS) $(BUILD)/setup/venv
test: test-needs
	$(PYTEST) -m 'not slow'
test-slow: test-needs $(BUILD)/setup/test-all $$(TEST_ALL_NEEDS)
	$(PYTEST) -m slow
test-all: test
	$(MAKE) test-slow

# tests/unit/preload/ links the shim's code; the rest link the decoder's.
UNIT_BUILD = mkdir -p $(@D) && $(CC) $(BASE_FLAGS) $(WARNINGS) $(CFLAGS) $(LDFLAGS) $^ -o $@ -lcmocka
$(BUILD)/unit/preload/%: tests/unit/preload/%.c $(BUILD)/libpreload.a | $(BUILD)/setup/test \
                         $(LIBUNWIND)/libunwind.a
	$(UNIT_BUILD) $(SHIM_LIBS)
$(BUILD)/unit/%: tests/unit/%.c $(BUILD)/libdecoder.a | $(BUILD)/setup/test
	$(UNIT_BUILD) $(DECODER_LIBS)
