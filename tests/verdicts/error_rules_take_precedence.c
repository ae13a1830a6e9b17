// assume: Calls are never concurrent.
// assume: Error rules take precedence.
// proved: If `count` is 0, `work` shall return -1.
// proved: `work` shall return 0.
// violated: `work` shall set `done` to `count`.
#include <stdlib.h>

void *open_port(void);
static unsigned char done;

int work(unsigned char count)
{
    if (count == 0 || !open_port())
        return -1;
    int *scratch = malloc(sizeof *scratch);
    if (!scratch)
        return -2;
    free(scratch);
    done = count & 1;
    return 0;
}
