# The index of NCCL's call sites, compiled into the decoder.
DECODER_GENERATED += $(BUILD)/gen/nccl_index_table.c

$(BUILD)/gen/nccl_index_table.c: $(addprefix tools/nccl_index/,sites.txt generate.py table.py) \
                                 | $(BUILD)/setup/build
	@mkdir -p $(@D)
	PYTHONPATH=tools $(PYTHON) -B -m nccl_index.generate >$@
