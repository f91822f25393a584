/* Finds the files that come with tracedump, in a build folder or an installation. */
#pragma once

/* The absolute path of `name`, looked for beside this program and then in ../lib/tracedump/.
 * NULL if it is in neither. The caller frees it. */
char *install_locate(const char *name);
