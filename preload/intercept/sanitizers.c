#include "preload/base/system.h"

/* AddressSanitizer ends a program that has any library loaded before it. The shim's hooks pass
 * every call on, so that check can go. A program's own definition comes before this one. */
const char *__asan_default_options(void); /* NOLINT: the sanitizer chose the name */

EXPORTED const char *__asan_default_options(void) /* NOLINT */
{
    return "verify_asan_link_order=0";
}
