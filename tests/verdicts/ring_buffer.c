// assume: Calls are never concurrent.
// proved: `count` shall never exceed 200.
// proved: When `count < 200`, `put` shall ensure `ring[old((head + count) % 200)] == item`.
// proved: When `count > 0`, `take` shall return `ring[head]`.
// proved: memory, overflow, divergence
static int ring[200];
static unsigned head, count;
void put(int item) { if (count < 200) ring[(head + count++) % 200] = item; }
int take(void) { if (count == 0) return -1; int item = ring[head]; head = (head + 1) % 200; count--; return item; }
