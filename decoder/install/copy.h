/* Copies programs into a folder that running processes may be loading them from. */
#pragma once

#include <stdbool.h>

/* Makes the folder and its parents, open to every user. Both return false with errno set. */
bool install_make_folder(const char *folder);

/* `target` is at every instant either the old file or the whole new one: a half-written library
 * kills the processes that load it. */
bool install_copy(const char *source, const char *target);
