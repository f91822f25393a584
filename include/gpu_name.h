/* What the name that the driver gives a GPU says about it. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* As in "NVIDIA A100-SXM4-40GB MIG 1g.5gb". */
static inline bool gpu_name_is_mig(const char *name)
{
    return strstr(name, " MIG ") != NULL;
}

/* A profile ends in its memory and series: "GRID A100D-80C", "NVIDIA A10-24Q", "GRID A100-1-5CME".
 * "GRID" alone says nothing, since whole cards were sold under that name too. */
static inline bool gpu_name_is_vgpu(const char *name)
{
    for (const char *dash = strchr(name, '-'); dash; dash = strchr(dash + 1, '-')) {
        const char *series = dash + 1 + strspn(dash + 1, "0123456789");
        if (series == dash + 1 || !*series || !strchr("ABCQ", *series))
            continue;
        const char *rest = series + 1 + strspn(series + 1, "ME4");
        if (!*rest || *rest == ' ')
            return true;
    }
    return false;
}
