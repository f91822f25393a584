/* What the driver says of its devices. docs/trace-contents.md lists every query made here. */
#pragma once

#include "preload/base/modules.h"

/* Only after the job's own cuInit has succeeded in this driver. */
void gpu_store(const struct module *driver);
