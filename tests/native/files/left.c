static int count = 1;
int total;

static int step(void) { return count++; }
int left(void) { return total ^= step(); }
