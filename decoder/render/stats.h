/* The table of `tracedump stats`. */
#pragma once

#include "decoder/model/stats.h"
#include "decoder/render/page.h"

void render_stats_text(struct page *page, const struct stats *stats);
void render_stats_json(const struct stats *stats);
