// assume: `slow` is an interrupt handler of priority 1.
// assume: `fast` is an interrupt handler of priority 2.
// assume: Accesses to `in_slow` and `in_fast` are atomic.
// proved: data-race
// proved: `slow_saw_fast == 0` shall always hold.
// violated: `fast_saw_slow == 0` shall always hold.
static int in_slow, in_fast, slow_saw_fast, fast_saw_slow;

void slow(void) { in_slow = 1; if (in_fast) slow_saw_fast = 1; in_slow = 0; }
void fast(void) { in_fast = 1; if (in_slow) fast_saw_slow = 1; in_fast = 0; }
