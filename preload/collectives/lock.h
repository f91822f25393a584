/* The one lock of this folder. It is never held across a traced call. */
#pragma once

#include <pthread.h>

extern pthread_mutex_t collectives_lock;
