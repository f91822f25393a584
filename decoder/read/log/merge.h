/* Joins the voices that are one process. */
#pragma once

#include "decoder/read/log/voice.h"

/* Afterwards each voice that is not `merged` is a process, and has the facts that hold for it. */
void merge_voices(struct voices *voices);

/* Whether an exception's quote of NCCL's last warning is of this one. */
bool merge_quotes(const struct event *error, const struct event *warning);
