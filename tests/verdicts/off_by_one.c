// assume: Calls are never concurrent.
// violated: memory
static int table[40], used;
void add(int key) { if (used <= 40) table[used++] = key; }
