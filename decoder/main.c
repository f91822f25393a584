#include <stdio.h>

#include "decoder/commands/commands.h"

int main(void)
{
    puts("tracedump " TRACEDUMP_VERSION);
    return EXIT_HEALTHY;
}
