// assume: Calls are never concurrent.
// assume: `tick` is an interrupt handler.
// violated: data-race
// violated: `take` shall decrease `pending` by `result`.
// holds: `pending` shall never exceed 3.
static volatile unsigned char pending;

static void tick(void) { if (pending < 3) pending++; }

int take(void)
{
    if (pending == 0)
        return 0;
    pending--;
    return 1;
}
