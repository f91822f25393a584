#include "preload/stack/unwind.h"

#include <alloca.h>
#include <setjmp.h>
#include <stdarg.h>

/* After those, which it needs. */
#include <cmocka.h>

/* The frames here are those of optimised x86-64 code, which is what the unit tests are. */
static struct unwound_stack result;

/* Whether the caller's frame pointer is among the words that decide its stack. */
__attribute__((noinline)) static bool checks_frame_pointer(void)
{
    const uintptr_t *saved = __builtin_frame_address(0);
    unwind_stack(saved + 2, TRACE_MAX_STACK_DEPTH, &result);
    assert_true(result.cacheable && !result.partial);
    return result.slots[1] == saved;
}

static void a_frame_of_varying_size_is_checked(void **state)
{
    volatile char *room = alloca(1 + (uintptr_t)state % 64);
    room[0] = 0;
    assert_true(checks_frame_pointer());
}

/* Each new value that the register took would cost a full unwind. */
static void a_register_that_only_points_into_the_frame_is_not(void **state)
{
    void *inside[4] = {state};
    register void *value __asm__("rbp") = inside;
    __asm__ volatile("" : "+r"(value));
    bool checked = checks_frame_pointer();
    __asm__ volatile("" : : "r"(value));
    assert_false(checked);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_of_varying_size_is_checked),
        cmocka_unit_test(a_register_that_only_points_into_the_frame_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
