/* Patches a whole manifest: YAML or JSON, of any number of documents. */
#pragma once

#include "decoder/k8s/patch.h"

/* Reads `input` to its end. On any problem it returns false, with the reason on stderr, and
 * `output` must not be used: half a manifest must never reach kubectl. */
bool manifest_patch(FILE *input, const char *name, const struct patch_options *options,
                    struct text *output);
