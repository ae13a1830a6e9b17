// With no lock, the state between two writes is judged.
// violated: `low == high` shall always hold.
// violated: data-race
static unsigned char low, high;
void set(_Bool value) { low = value; high = value; }
