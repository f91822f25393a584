/* The facts that only a log gives. read/log/ sets them, and the rules read them. */
#pragma once

#define LOG_EXCEPTION                                                                              \
    "log.exception"                     /* the one that ended the process: "ValueError: bad shape" \
                                         */
#define LOG_LAST_WORDS "log.last_words" /* a launcher's or the kernel's line on how it ended */
#define LOG_OUT_OF_MEMORY "log.out_of_memory" /* a line that says the OOM killer struck */
#define LOG_DEVICE_ASSERT "log.device_assert" /* the first assertion that failed in a kernel */

/* The first timeout that PyTorch's watchdog reported, or a stall that the shim did. */
#define LOG_TIMEOUT_IS_STALL "log.timeout.is_stall"
#define LOG_TIMEOUT_SEQUENCE "log.timeout.sequence"
#define LOG_TIMEOUT_OPERATION "log.timeout.operation" /* "ALLREDUCE" */
#define LOG_TIMEOUT_ELEMENTS "log.timeout.elements"
#define LOG_TIMEOUT_MS "log.timeout.ms"
/* The watchdog's counts. A rank that did not time out itself prints them when another does. */
#define LOG_WORK_GROUP "log.work.group"
#define LOG_WORK_ENQUEUED "log.work.enqueued"
#define LOG_WORK_COMPLETED "log.work.completed"
#define LOG_WATCHDOG_STUCK "log.watchdog_stuck" /* for how many seconds it did not answer */

/* What the allocator said of the allocation that ended the process, in bytes. */
#define LOG_MEMORY_ASKED "log.memory.asked"
#define LOG_MEMORY_CAPACITY "log.memory.capacity"
#define LOG_MEMORY_FREE "log.memory.free"
#define LOG_MEMORY_ALLOWED "log.memory.allowed" /* a limit that the job set itself */
#define LOG_MEMORY_HELD "log.memory.held"       /* by this process, or else by its allocator */
#define LOG_MEMORY_IDLE "log.memory.idle"       /* reserved by the allocator, and not in use */

/* The kernel's reports of GPU errors, by number: "log.xid.79" is the first such line. */
#define LOG_XID_PREFIX "log.xid."

#define LOG_TOOL_ERROR "log.tool_error" /* the loader's, Open MPI's or perftest's first error */
#define LOG_VERBS_ABI "log.verbs_abi"   /* libibverbs's warning that a NIC's library does not fit */
