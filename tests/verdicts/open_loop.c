// assume: Calls are never concurrent.
// proved: `find` shall ensure `result < 500`.
// proved: memory, overflow, divergence, deadlock
static int table[500], used;
void add(int key) { if (used < 500) table[used++] = key; }
int find(int key) { for (int i = 0; i < used; i++) if (table[i] == key) return i; return -1; }
