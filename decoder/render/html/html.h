/* The report as one page, with no script and nothing to fetch, so that a ticket can hold it. */
#pragma once

#include <stdio.h>

#include "decoder/model/parting.h"
#include "decoder/model/verdict.h"

void render_html(FILE *out, const struct verdict *verdict, const struct partings *partings);
