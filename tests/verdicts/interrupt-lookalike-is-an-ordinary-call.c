// assume: Calls are never concurrent.
// assume: `poll_isr` may be called at any time.
// proved: `count` shall never exceed 1.
static int count;

void poll_isr(void) { count = 1; }
void clear_from_isr(void) { count = 0; }
