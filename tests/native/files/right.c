static long count = START;
extern int total;

static int step(void) { return count--; }
int right(void) { return total ^= step(); }
