/* Which ranks a process is. What it gave to NCCL decides, and its launcher's labels fill in. */
#pragma once

#include "decoder/model/process.h"

/* A process's part in a communicator that it created, or tried to. */
struct membership {
    uint64_t id; /* the digest of the unique id; 0 if the process holds every rank itself */
    int rank;    /* -1 in that case */
    int size;
};

/* False if the milestone is not the creation of a communicator. */
bool ranks_membership(const struct call *milestone, struct membership *membership);

/* A label of the process as a number, or -1. */
int ranks_label(const struct process *process, const char *key);

/* Sets `ranks` and `world_size` of the processes of one run. */
void ranks_assign(struct process **processes, size_t count);
