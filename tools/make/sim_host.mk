# Simulated HIP, RCCL, verbs and machine, and the jobs that run on them (docs/doctor.md).
SIM_HOST := $(SIM)/host
sim: $(addprefix $(SIM_HOST)/,libmachine.so libibverbs.so.1 libamdhip64.so.6 librccl.so.1 \
                              hip_job verbs_job verbs_job_linked)
TIDY_NEEDS += $(BUILD)/setup/test

$(SIM_HOST)/libmachine.so: tests/sim/host/machine.c
	$(SIM_LIBRARY)

$(SIM_HOST)/libibverbs.so.1: $(addprefix tests/sim/host/,verbs.c verbs.map) $(SIM_CORE) \
                             | $(BUILD)/setup/test
	$(SIM_OVER_CORE) -Wl,--version-script,$(filter %.map,$^)
	@ln -sf $(@F) $(@D)/libibverbs.so

$(SIM_HOST)/libamdhip64.so.6: $(addprefix tests/sim/host/,hip.c hip.h hip.map) $(SIM_CORE)
	$(SIM_OVER_CORE) -Wl,--version-script,$(filter %.map,$^)

$(SIM_HOST)/librccl.so.1: tests/sim/host/rccl.c $(SIM_HOST)/libamdhip64.so.6
	$(SIM_OVER_CORE) $(lastword $^)

$(SIM_HOST)/hip_job: tests/jobs/hip.c $(SIM_HOST)/libamdhip64.so.6 $(SIM_HOST)/librccl.so.1
	$(SIM_CC) -O0 -Wl,--no-as-needed,-rpath-link,$(SIM) $(filter-out %.c,$^)

$(SIM_HOST)/verbs_job: tests/jobs/verbs.c | $(BUILD)/setup/test
	$(SIM_CC) -ldl

$(SIM_HOST)/verbs_job_linked: tests/jobs/verbs.c | $(BUILD)/setup/test
	$(SIM_CC) -DLINKED -libverbs
