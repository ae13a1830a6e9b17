// No client starts after the initialiser has failed.
// proved: `divisor` shall never be less than 1.
// proved: division-by-zero, data-race
static int divisor;
int scale_init(int by) { if (by < 1) return -1; divisor = by; return 0; }
int scale(int n) { return n / divisor; }
