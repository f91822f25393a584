# Programs that load the shim itself, over a driver that does nothing.
SHIM_JOBS := $(addprefix $(BUILD)/shim_jobs/,writer refuse)
TEST_NEEDS += $(SHIM_JOBS)

$(BUILD)/shim_jobs/libnodriver.so: tests/jobs/shim/driver.c tests/jobs/shim/driver.h
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(WARNINGS) -O2 -g -shared -fPIC -Wl,-soname,$(@F) $< -o $@

$(SHIM_JOBS): $(BUILD)/shim_jobs/%: tests/jobs/shim/%.c $(BUILD)/shim_jobs/libnodriver.so
	$(CC) $(BASE_FLAGS) $(WARNINGS) -O2 -g -Wl,--as-needed,-rpath,'$$ORIGIN' $^ -pthread -o $@

# 1,000 SIGKILLs, more points in the writer, a billion calls after a failure, and a fault at every
# call site of three NCCLs: some minutes.
.PHONY: soak
soak: test-needs $(BUILD)/setup/test-all
	TRACEDUMP_SOAK=1 $(PYTEST) tests/e2e/test_nothing_lost.py tests/e2e/test_sweep.py
