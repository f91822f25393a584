# $(BUILD)/setup/NAME stands for "the packages in tools/setup/NAME.packages are installed".
VENV := $(CACHE)/venv

.PRECIOUS: $(BUILD)/setup/%
$(BUILD)/setup/%: tools/setup/%.packages
	@tools/setup/install-packages $<
	@mkdir -p $(@D) && touch $@

# The test runner and the Python linters, kept apart from the system's Python.
$(BUILD)/setup/venv: tools/setup/requirements.txt | $(BUILD)/setup/test
	@tools/setup/install-venv $(VENV) $<
	@touch $@
