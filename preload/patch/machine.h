/* What hooking needs to know of the instruction set. Private to preload/patch/. */
#pragma once

#include "preload/patch/image.h"

/* What a hook needs outside the function: a step on the way to the replacement, and the function's
 * first instructions followed by a jump to the rest. */
struct trampoline {
    uint8_t onward[16];
    uint8_t original[48];
};

/* Fills `trampoline->original`. False if the function begins with an instruction that is not on the
 * list of those known to work at another address. */
bool machine_move_prologue(const struct image_function *function, struct trampoline *trampoline);

/* Fills `trampoline->onward`. */
void machine_aim(struct trampoline *trampoline, const void *replacement);

/* Overwrites the start of a function, which must be writable, once the two above are done. */
void machine_divert(const struct image_function *function, const struct trampoline *trampoline);

/* How far from a function its trampoline had best lie; 0 if it does not matter. */
extern const size_t machine_reach;

/* Reports each address that the function may be computing, in the order of its code. With `loaded`,
 * the function reads a pointer from there. */
typedef void machine_visitor(void *context, uintptr_t address, bool loaded);
void machine_references(const struct image_function *function, machine_visitor *visit,
                        void *context);
