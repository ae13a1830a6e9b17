// bounded: unmodelled.c:5: `pause_if` was followed no further
static int ticks;

void tick(void) { ticks = 1; }
void pause_if(int n) { if (n) __asm__ volatile("cld"); ticks = 2; }
/* CBMC exited on this one, which must not cost the others their check. */
int scale(double by, int n) { return n; }
