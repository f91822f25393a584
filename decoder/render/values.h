/* A call's values, with dotted names nested as the structs that they came from. */
#pragma once

#include "decoder/base/text.h"
#include "decoder/model/call.h"

/* With no brackets around them. */
void render_values(struct text *text, const struct call *call, bool json);
