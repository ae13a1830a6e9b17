struct wide { long a, b, c; };
static struct wide shared;

static long fold(struct wide copy) { return copy.a ^ copy.c; }

void set(long value) { shared.a = value; }
long get(void) { return fold(shared); }
