/* The doctor's report. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "decoder/model/checkup.h"

void render_checkup_text(FILE *out, const struct checkup *checkup);

/* A new reference. read/checkup.h reads it back. */
json_t *render_checkup_json(const struct checkup *checkup);
