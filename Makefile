# `make` builds build/libtrace.so and build/tracedump. Each part's rules are in tools/make/.
VERSION := 1.0.0
BUILD ?= build
CACHE := $(or $(TRACEDUMP_CACHE),$(HOME)/.cache/tracedump)
PYTHON ?= python3

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wformat=2 -Wno-format-nonliteral $(WERROR)
# Headers are named from the top of the tree, so an #include shows which layer it reaches.
BASE_FLAGS := -std=c11 -D_GNU_SOURCE -DTRACEDUMP_VERSION='"$(VERSION)"' -I. -I$(BUILD)/gen

# The files that match pattern $2 anywhere under the folders $1.
find = $(sort $(foreach entry,$(wildcard $(addsuffix /*,$1)),\
         $(call find,$(entry),$2) $(filter $(subst *,%,$2),$(entry))))

.DELETE_ON_ERROR:
.SECONDEXPANSION:
.PHONY: all clean
all:

include $(sort $(wildcard tools/make/*.mk))
-include $(call find,$(BUILD)/obj,*.d)

clean:
	rm -rf $(BUILD)
