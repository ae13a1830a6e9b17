// A call that is never concurrent counts as holding a lock.
// assume: Calls are never concurrent.
// proved: `low == high` shall always hold.
// proved: data-race
static unsigned low, high;
void set(unsigned value) { low = value; high = value; }
