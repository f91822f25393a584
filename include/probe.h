/* What tracedump-probe and `tracedump doctor --probe` say to each other.
 *
 * The doctor runs `tracedump-probe TEST [GPU [PEER]]`, which writes lines of "KEY VALUE" to
 * PROBE_REPORT_FD. Keys other than those below are facts, as in facts.h. */
#pragma once

#define PROBE_PROGRAM "tracedump-probe"
#define PROBE_REPORT_FD 3 /* not stdout, on which the libraries print */
#define PROBE_GPUS_MAX 64

#define PROBE_DRIVER "driver" /* starts the driver and lists the GPUs */
#define PROBE_POOLS "memory-pools"
#define PROBE_VIRTUAL_MEMORY "virtual-memory"
#define PROBE_IPC "ipc"
#define PROBE_MANAGED_MEMORY "managed-memory"
#define PROBE_HOST_REGISTRATION "host-registration"
#define PROBE_MULTICAST "multicast"
#define PROBE_PEER_COPY "peer-copy"
#define PROBE_NCCL "nccl"

#define PROBE_KEY_CALL "call"     /* written before each call, so that one that hangs has a name */
#define PROBE_KEY_CODE "code"     /* what that call returned, if it failed */
#define PROBE_KEY_DETAIL "detail" /* a phrase */
#define PROBE_KEY_RESULT "result" /* the last line */

#define PROBE_OK "ok"
#define PROBE_FAILED "failed"
#define PROBE_CORRUPT "corrupt"
#define PROBE_SKIPPED "skipped"
/* The doctor's own findings about a child that gave no result. */
#define PROBE_HUNG "hung"
#define PROBE_CRASHED "crashed"

/* The doctor keeps the four keys as facts: "probe.TEST.SUBJECT.KEY". A subject is a GPU ("0"), a
 * pair ("0-1") or "all", and "probe.TEST" lists them. */
#define PROBE_PREFIX "probe."
#define PROBE_ALL "all"
