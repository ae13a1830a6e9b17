// holds: uninitialized
#include <time.h>

void nap(void)
{
    struct timespec wanted = {0, 1000}, left;
    while (nanosleep(&wanted, &left) == -1)
        wanted.tv_nsec = left.tv_nsec & 1023;
}
