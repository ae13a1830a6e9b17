// proved
/* Narrow types, conversions, and every run-time error of arithmetic. */
#include <stdint.h>
#include <stdlib.h>

static int8_t small = -128;
static uint16_t half = 65535;
static int64_t large = INT64_MIN;
static int total;
static _Bool seen;

void count(void) { small = small + 1; half += 3; small >>= 1; half = ~half; seen = half & 4; }
int add(int n) { total += n; return -total; }
int halve(int n) { return n / 2 + n % 4; }
int shift(int n, unsigned char by) { return n << by; }
uint64_t spread(uint32_t n, int by) { return ((uint64_t)n << 32 | n) >> by; }
int64_t lower(short by) { return large -= by; }
int distance(int n) { return abs(n) + seen; }
char letter(unsigned n) { return n > 25u ? '?' : 'a' + n; }
