// violated: overflow
// assume: Calls are never concurrent.
static int ticks;

void tick(void) { ticks += 3; }
