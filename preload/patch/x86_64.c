#include "preload/patch/machine.h"

#ifdef __x86_64__
#include <string.h>

enum {
    NEAR_JUMP = 0xe9,
    NEAR_JUMP_SIZE = 5,
    FAR_JUMP_SIZE = 14,
    LONGEST_MOVED = 8,
    NO_TRACK = 0x3e, /* lets an indirect jump land where there is no endbr64 */
    REX = 0x40,
    PUSH = 0x50,
    MOVE = 0x89,
    LOAD = 0x8b,
    LOAD_ADDRESS = 0x8d,
    LOAD_VECTOR_LOW = 0x7e,
    LOAD_VECTOR_HIGH = 0x16,
    OPERAND_MASK = 0xc7,
    OPERAND_RELATIVE = 0x05,
    OPERAND_REGISTERS = 0xc0,
};

const size_t machine_reach = (size_t)1 << 31;

static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
static const uint8_t far_jump[] = {0xff, 0x25, 0, 0, 0, 0}; /* to the address that follows */

static const struct {
    uint8_t start[3], size;
} movable[] = {
    {{0x48, 0x83, 0xec}, 4}, /* sub $byte, %rsp */
    {{0x48, 0x81, 0xec}, 7}, /* sub $word, %rsp */
    {{0x66, 0x0f, 0xef}, 4}, /* pxor; the operands are checked below */
    {{0xc7, 0x44, 0x24}, 8}, /* movl $word, byte(%rsp) */
};

/* 0 for an instruction that is not on the list. */
static size_t movable_size(const uint8_t *code)
{
    size_t prefix = (code[0] & 0xf0) == REX;
    if ((code[prefix] & 0xf8) == PUSH)
        return prefix + 1;
    if (code[prefix] == MOVE && code[prefix + 1] >= OPERAND_REGISTERS)
        return prefix + 2;
    for (size_t i = 0; i < sizeof movable / sizeof *movable; i++)
        if (memcmp(code, movable[i].start, sizeof movable[i].start) == 0)
            return code[0] != 0x66 || code[3] >= OPERAND_REGISTERS ? movable[i].size : 0;
    return 0;
}

/* An endbr64 stays where it is, for callers that come through a pointer. */
static uint8_t *hook_site(const struct image_function *function)
{
    bool marked =
        function->size >= sizeof endbr64 && memcmp(function->code, endbr64, sizeof endbr64) == 0;
    return function->code + (marked ? sizeof endbr64 : 0);
}

static bool is_near(const uint8_t *site, const struct trampoline *trampoline)
{
    intptr_t distance = (intptr_t)trampoline->onward - (intptr_t)(site + NEAR_JUMP_SIZE);
    return distance == (int32_t)distance;
}

static void write_far_jump(uint8_t *at, const void *target)
{
    memcpy(at, far_jump, sizeof far_jump);
    memcpy(at + sizeof far_jump, &target, sizeof target);
}

bool machine_move_prologue(const struct image_function *function, struct trampoline *trampoline)
{
    const uint8_t *site = hook_site(function);
    size_t room = function->size - (site - function->code);
    size_t needed = is_near(site, trampoline) ? NEAR_JUMP_SIZE : FAR_JUMP_SIZE;
    size_t moved = 0;
    while (moved < needed) {
        size_t size = moved + LONGEST_MOVED <= room ? movable_size(site + moved) : 0;
        if (!size)
            return false;
        moved += size;
    }
    uint8_t *out = mempcpy(trampoline->original, endbr64, sizeof endbr64);
    out = mempcpy(out, site, moved);
    *out++ = NO_TRACK;
    write_far_jump(out, site + moved);
    return true;
}

void machine_aim(struct trampoline *trampoline, const void *replacement)
{
    write_far_jump(trampoline->onward, replacement);
}

void machine_divert(const struct image_function *function, const struct trampoline *trampoline)
{
    uint8_t *site = hook_site(function);
    if (!is_near(site, trampoline)) {
        memcpy(site, trampoline->onward, FAR_JUMP_SIZE);
        return;
    }
    int32_t distance = (int32_t)((intptr_t)trampoline->onward - (intptr_t)(site + NEAR_JUMP_SIZE));
    site[0] = NEAR_JUMP;
    memcpy(site + 1, &distance, sizeof distance);
}

/* Tries every byte rather than decoding: a false match would have to point exactly at a name. */
void machine_references(const struct image_function *function, machine_visitor *visit,
                        void *context)
{
    const uint8_t *code = function->code;
    int32_t distance;
    for (size_t at = 1; at + 1 + sizeof distance <= function->size; at++) {
        if ((code[at] & OPERAND_MASK) != OPERAND_RELATIVE)
            continue;
        uint8_t operation = code[at - 1];
        bool loaded =
            operation == LOAD || operation == LOAD_VECTOR_LOW || operation == LOAD_VECTOR_HIGH;
        if (!loaded && operation != LOAD_ADDRESS)
            continue;
        memcpy(&distance, code + at + 1, sizeof distance);
        visit(context, (uintptr_t)code + at + 1 + sizeof distance + distance, loaded);
    }
}
#endif
