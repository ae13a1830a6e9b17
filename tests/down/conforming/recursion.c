// bounded: nest more deeply
static unsigned calls;

static unsigned depth(unsigned n) { calls++; return n ? depth(n - 1) + 1 : 0; }
unsigned measure(unsigned n) { return depth(n); }
