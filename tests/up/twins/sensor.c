// reached: cut_short
// reached if BROKEN: divergence determinism cut_short
/* Calls are serial. `polls` grows until the bounds cut the run short, which is no fault. */
int read_port(void);

static unsigned polls;

int sensor_poll(void)
{
    polls += 8;
#ifdef BROKEN
    return read_port() > 0;
#else
    return 1;
#endif
}

int sensor_wait(unsigned char ticks)
{
    unsigned char now = 0;
    while (now != ticks)
#ifdef BROKEN
        now = (now + 2) % 4;
#else
        now++;
#endif
    return now;
}

void sensor_destroy(void)
{
    polls = 0;
}
