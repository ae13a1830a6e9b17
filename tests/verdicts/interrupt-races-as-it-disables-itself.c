// assume: Calls are never concurrent.
// assume: `once` is an interrupt handler, enabled while `!done`.
// assume: `other` is an interrupt handler of priority 1.
// violated: data-race
static char done, value;

void once(void) { done = 1; value = 1; }
void other(void) {}
void clear(void) { value = 0; }
