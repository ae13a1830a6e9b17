// assume: Calls are never concurrent.
// violated: divergence
static unsigned long ticks;
void run(int forever) { if (forever) for (;;) ticks++; }
