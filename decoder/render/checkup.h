/* The doctor's report. */
#pragma once

#include <jansson.h>

#include "decoder/model/checkup.h"
#include "decoder/render/page.h"

void render_checkup_text(struct page *page, const struct checkup *checkup);

/* A new reference. read/checkup.h reads it back. */
json_t *render_checkup_json(const struct checkup *checkup);
