/* The machine that the SIM_* variables describe. */
#include "tests/sim/core/core.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static struct sim_machine machine;

void sim_die(const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "simulator: %s\n", message);
    abort();
}

const char *sim_text(const char *variable, const char *fallback)
{
    const char *value = getenv(variable);
    return value && *value ? value : fallback;
}

long sim_number(const char *variable, long fallback)
{
    const char *value = sim_text(variable, NULL);
    return value ? strtol(value, NULL, 0) : fallback;
}

double sim_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static unsigned feature_named(const char *name)
{
    /* In the order of enum sim_feature. */
    static const char *const names[] = {"pools", "managed", "vmm", "p2p", "ipc", "host_register"};
    for (size_t i = 0; i < SIM_COUNT(names); i++)
        if (!strcmp(names[i], name))
            return 1U << i;
    sim_die("SIM_OFF names no feature: %s", name);
}

static void apply_profile(const char *profile)
{
    machine.name = "NVIDIA A100-SXM4-80GB";
    if (!strcmp(profile, "vgpu")) {
        machine.name = "GRID A100D-80C";
        machine.vgpu = true;
        machine.missing = SIM_POOLS | SIM_MANAGED;
    } else if (!strcmp(profile, "mig")) {
        machine.name = "NVIDIA A100-SXM4-80GB MIG 3g.40gb";
        machine.mig = true;
        machine.missing = SIM_P2P;
    } else if (strcmp(profile, "bare") != 0) {
        sim_die("SIM_PROFILE is bare, vgpu or mig, not %s", profile);
    }
}

static void read_machine(void)
{
    apply_profile(sim_text("SIM_PROFILE", "bare"));
    machine.name = sim_text("SIM_NAME", machine.name);
    machine.memory = (size_t)sim_number("SIM_MEMORY_MIB", machine.mig ? 40960 : 81920) << 20;
    machine.driver_version = (int)sim_number("SIM_DRIVER", 13050);
    machine.devices = (int)sim_number("SIM_DEVICES", 1);
    if (machine.devices < 0 || machine.devices > SIM_MAX_DEVICES)
        sim_die("SIM_DEVICES is 0 to %d", SIM_MAX_DEVICES);
    if (sscanf(sim_text("SIM_CAPABILITY", "8.0"), "%d.%d", &machine.major, &machine.minor) != 2)
        sim_die("SIM_CAPABILITY looks like 8.0");

    char *list = strdup(sim_text("SIM_OFF", ""));
    char *rest = NULL;
    for (char *name = strtok_r(list, ",", &rest); name; name = strtok_r(NULL, ",", &rest))
        machine.missing |= feature_named(name);
    free(list);
}

const struct sim_machine *sim_machine(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_machine);
    return &machine;
}

bool sim_has(enum sim_feature feature)
{
    return !(sim_machine()->missing & feature);
}

/* High, so that the host's sysfs has nothing at that address. */
int sim_pci_bus(int device)
{
    return 0xe0 + device;
}

void sim_uuid(int device, unsigned char uuid[16])
{
    memset(uuid, 0x51, 16);
    uuid[15] = (unsigned char)device;
}
