#include "tests/sim/core/meeting.h"
#include "tests/sim/core/core.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define ROOMS (1U << 22)

struct room {
    _Atomic uint64_t key;
    _Atomic uint32_t signature;
    _Atomic uint32_t agreeing;
};

struct agenda {
    struct sim_meeting *meetings;
    size_t count;
    uint64_t kernels;
};

static struct room *rooms;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct agenda agendas[SIM_MAX_DEVICES];
static bool job_declares;

static void map_rooms(void)
{
    size_t size = ROOMS * sizeof *rooms;
    const char *path = sim_text("SIM_MEETINGS", NULL);
    int file = path ? open(path, O_RDWR | O_CREAT, 0644) : memfd_create("meetings", 0);
    if (file < 0 || ftruncate(file, (off_t)size))
        sim_die("cannot make the file SIM_MEETINGS");
    rooms = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (rooms == MAP_FAILED)
        sim_die("cannot map the file SIM_MEETINGS");
    close(file);
}

static struct room *room_of(const struct sim_meeting *meeting)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, map_rooms);
    uint64_t key = meeting->key | 1ULL << 63; /* 0 marks a free room */
    for (uint32_t tries = 0; tries < ROOMS; tries++) {
        struct room *room = &rooms[(key + tries) % ROOMS];
        uint64_t holder = 0;
        if (atomic_compare_exchange_strong(&room->key, &holder, key) || holder == key)
            return room;
    }
    sim_die("more than %u collectives in one run", ROOMS);
}

void sim_meeting_arrive(const struct sim_meeting *meeting)
{
    struct room *room = room_of(meeting);
    uint32_t first = 0;
    if (atomic_compare_exchange_strong(&room->signature, &first, meeting->signature) ||
        first == meeting->signature)
        room->agreeing++;
}

bool sim_meeting_over(const struct sim_meeting *meeting)
{
    return room_of(meeting)->agreeing >= meeting->parties;
}

static void append(struct agenda *agenda, struct sim_meeting meeting)
{
    struct sim_meeting *grown = realloc(agenda->meetings, (agenda->count + 1) * sizeof meeting);
    if (!grown)
        sim_die("out of memory");
    grown[agenda->count++] = meeting;
    agenda->meetings = grown;
}

void sim_meeting_declare(int device, struct sim_meeting meeting)
{
    pthread_mutex_lock(&lock);
    job_declares = true;
    append(&agendas[device], meeting);
    pthread_mutex_unlock(&lock);
}

struct sim_meeting *sim_meetings_take(int device)
{
    pthread_mutex_lock(&lock);
    struct agenda *agenda = &agendas[device];
    long world = sim_number("SIM_WORLD", 0);
    if (!job_declares && world > 1)
        append(agenda, (struct sim_meeting){agenda->kernels++, 1, (uint32_t)world});
    append(agenda, (struct sim_meeting){0});
    struct sim_meeting *taken = agenda->meetings;
    agenda->meetings = NULL;
    agenda->count = 0;
    pthread_mutex_unlock(&lock);
    return taken;
}
