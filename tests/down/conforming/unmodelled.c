// bounded: unmodelled.c:5: `pause_if` was followed no further
static int ticks;

void tick(void) { ticks = 1; }
void pause_if(int n) { if (n) __asm__ volatile("nop"); ticks = 2; }
int scale(double by, int n) { return n; }
