// It takes over 3,000 calls of one function.
// violated: memory
// assume: Calls are never concurrent.
static short samples[3000];
static unsigned next;

void record(short sample) {
    samples[next] = sample;
    next = next == 3000 ? 0 : next + 1;
}

unsigned position(void) { return next; }
