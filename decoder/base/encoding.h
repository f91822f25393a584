/* Text files as Windows saves them. */
#pragma once

#include "decoder/base/text.h"

/* Drops a byte order mark, and converts the text to UTF-8 if the mark says UTF-16. */
void encoding_to_utf8(struct text *text);
