#include "preload/patch/machine.h"

#ifdef __aarch64__
#include <string.h>

/* A direct branch reaches only 128 MiB, less than NCCL's own size, so every jump is an indirect
 * one through x17, which calls are allowed to change. With branch target identification such a
 * jump could not land inside a function, but mprotect takes that guard off the pages it opens. So
 * a `bti` or `paciasp` is simply moved with the rest. */
enum {
    JUMP_REGISTER = 17,
    REGISTER_COUNT = 32,
    REGISTER_MASK = 31,
    STACK_POINTER = 31
};
static const uint32_t far_jump[] = {0x58000051, 0xd61f0220}; /* ldr x17, .+8; br x17 */
#define FAR_JUMP_SIZE (sizeof far_jump + sizeof(void *))

const size_t machine_reach = 0;

static bool matches(uint32_t instruction, uint32_t mask, uint32_t value)
{
    return (instruction & mask) == value;
}

static unsigned destination(uint32_t instruction)
{
    return instruction & REGISTER_MASK;
}

static unsigned source(uint32_t instruction)
{
    return (instruction >> 5) & REGISTER_MASK;
}

static bool is_movable(uint32_t instruction)
{
    if (matches(instruction, 0x3a400000, 0x28000000) || /* stp */
        matches(instruction, 0x3bc00000, 0x39000000) || /* str */
        matches(instruction, 0x3be00c00, 0x38000c00))   /* str, moving its base first */
        return source(instruction) == STACK_POINTER;
    if (matches(instruction, 0x3f800000, 0x11000000) || /* add or sub a constant */
        matches(instruction, 0x7fe0ffe0, 0x2a0003e0) || /* mov a register */
        matches(instruction, 0x7f800000, 0x52800000))   /* mov a constant */
        return destination(instruction) != JUMP_REGISTER;
    return matches(instruction, 0x7fbffc00, 0x1e270000) || /* fmov from an integer register */
           matches(instruction, 0xfffff01f, 0xd503201f);   /* nop, bti, paciasp */
}

static void write_far_jump(uint8_t *at, const void *target)
{
    memcpy(at, far_jump, sizeof far_jump);
    memcpy(at + sizeof far_jump, &target, sizeof target);
}

bool machine_move_prologue(const struct image_function *function, struct trampoline *trampoline)
{
    if (function->size <= FAR_JUMP_SIZE)
        return false;
    const uint32_t *code = (const uint32_t *)function->code;
    for (size_t i = 0; i < FAR_JUMP_SIZE / sizeof *code; i++)
        if (!is_movable(code[i]))
            return false;
    memcpy(trampoline->original, code, FAR_JUMP_SIZE);
    write_far_jump(trampoline->original + FAR_JUMP_SIZE, function->code + FAR_JUMP_SIZE);
    return true;
}

void machine_aim(struct trampoline *trampoline, const void *replacement)
{
    write_far_jump(trampoline->onward, replacement);
}

void machine_divert(const struct image_function *function, const struct trampoline *trampoline)
{
    memcpy(function->code, trampoline->onward, FAR_JUMP_SIZE);
    __builtin___clear_cache((char *)function->code, (char *)function->code + FAR_JUMP_SIZE);
}

/* An address is an adrp and then one or two additions: the compiler reaches neighbouring strings
 * from one anchor. Each sum is reported, so an anchor comes before what is reached from it. */
void machine_references(const struct image_function *function, machine_visitor *visit,
                        void *context)
{
    uintptr_t values[REGISTER_COUNT] = {0};
    const uint32_t *code = (const uint32_t *)function->code;
    for (size_t i = 0; i < function->size / sizeof *code; i++) {
        uint32_t instruction = code[i];
        uintptr_t *result = &values[destination(instruction)];
        if (matches(instruction, 0x9f000000, 0x90000000)) { /* adrp */
            intptr_t high = (int32_t)(instruction << 8) >> 13;
            intptr_t pages = high * 4 + ((instruction >> 29) & 3);
            *result = ((uintptr_t)&code[i] & ~(uintptr_t)0xfff) + pages * 0x1000;
        } else if (matches(instruction, 0xbf800000, 0x91000000)) { /* add or sub a constant */
            uintptr_t base = values[source(instruction)];
            unsigned shift = instruction & (1u << 22) ? 12 : 0;
            uintptr_t step = (uintptr_t)((instruction >> 10) & 0xfff) << shift;
            *result = base ? base + (instruction & (1u << 30) ? -step : step) : 0;
            if (base)
                visit(context, *result, false);
        } else if (matches(instruction, 0xffc00000, 0xf9400000) || /* ldr */
                   matches(instruction, 0xffe0ffe0, 0xaa0003e0)) { /* mov */
            *result = 0;
        }
    }
}
#endif
