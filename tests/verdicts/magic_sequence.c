// No sample hits these values, and the second depends on the first.
// assume: Calls are never concurrent.
// violated: `opened` shall never hold.
// violated: division-by-zero
static unsigned key;
static _Bool armed, opened;
void arm(unsigned value) { if (value > 100000) { key = value; armed = 1; } }
void try_open(unsigned guess) { if (armed && (guess ^ key) * 7u == 0xdeadbeefu) opened = 1; }
int ratio(int n) { return n > 1000 ? 100 / (n - 77777) : 0; }
