/* The stubs in thunk.S. Each passes its number to the one thunk: the exports first, then those that
 * are handed out at run time. */
#pragma once

#define STUB_SIZE 16
#define DYNAMIC_STUBS 8192

#ifndef __ASSEMBLER__
extern char export_stubs[] __attribute__((visibility("hidden")));
extern char dynamic_stubs[] __attribute__((visibility("hidden")));
#elif defined __x86_64__
#define LANDING_PAD endbr64
#else
#define LANDING_PAD hint 34 /* bti c */
#endif
