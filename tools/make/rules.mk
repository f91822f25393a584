# The page of rules is written from their own descriptions. A test holds it current.
docs/rules.md: $(BUILD)/tracedump
	$< rules --markdown >$@
