/* Door 2: dlsym and dlvsym. Also dlclose, after which remembered addresses may be stale. */
#pragma once

/* libc's own, past any other hook: it stands in for the loader's binding, which no hook sees. */
void *lookup_in_libc(void *handle, const char *name, const char *version);

/* For a handle that cannot be an object's last. */
void lookup_close_in_libc(void *handle);
