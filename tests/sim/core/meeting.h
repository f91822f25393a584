/* Kernels compute nothing, but NCCL's must still wait for each other, or no job would hang.
 * Each attends meetings, kept in the file SIM_MEETINGS, and ends when all parties have come.
 * Thread-safe. */
#ifndef SIM_MEETING_H
#define SIM_MEETING_H

#include <stdbool.h>
#include <stdint.h>

struct sim_meeting {
    uint64_t key;       /* the same on every party, and used once */
    uint32_t signature; /* not 0; parties that disagree on it wait for ever */
    uint32_t parties;
};

/* For a job that knows its communicators: the next NCCL kernel on `device` attends `meeting`.
 * In a process that never calls this, the nth kernels of all SIM_WORLD ranks meet. */
void sim_meeting_declare(int device, struct sim_meeting meeting);

/* The meetings of an NCCL kernel launched now, ended by one with no parties. The caller frees. */
struct sim_meeting *sim_meetings_take(int device);

void sim_meeting_arrive(const struct sim_meeting *meeting);
bool sim_meeting_over(const struct sim_meeting *meeting);

#endif
