/* Reads what include/collectives.h describes into process->collectives. One thread at a time. */
#pragma once

#include "decoder/read/trace/catalog.h"

void collectives_read(struct process *process, struct catalog *catalog);
