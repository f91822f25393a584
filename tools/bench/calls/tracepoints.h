/* LTTng-UST includes this several times over, so it has no include guard of the usual kind. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "tools/bench/calls/tracepoints.h"

#if !defined BENCH_TRACEPOINTS || defined LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ
#define BENCH_TRACEPOINTS
#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(bench, launch,
    LTTNG_UST_TP_ARGS(void *, kernel, const unsigned *, sizes, void *, stream),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_integer_hex(uintptr_t, kernel, (uintptr_t)kernel)
        lttng_ust_field_array(unsigned, sizes, sizes, 7)
        lttng_ust_field_integer_hex(uintptr_t, stream, (uintptr_t)stream)))

LTTNG_UST_TRACEPOINT_EVENT(bench, launched,
    LTTNG_UST_TP_ARGS(int, code),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int, code, code)))
/* clang-format on */
#endif

#include <lttng/tracepoint-event.h>
