#include <stdbool.h>
#include <stdint.h>

struct pair { int8_t small; uint32_t large; };
struct wide { int64_t a, b, c; };
static const int16_t table[4] = {-3, 0, 9, 300};
static struct pair kept = {-1, 7};
static struct wide history[2];
static int slots[3], *cursor = &slots[1];
static int unused;

int next_id(void) {
  static int counter = 5;
  if (counter > 8) {
    static int counter;
    return --counter;
  }
  return counter++;
}

struct pair swap(struct pair new) {
  struct pair old = kept;
  kept = new;
  return old;
}

struct wide rotate(struct wide in, bool keep) {
  struct wide out = {in.b, in.c, in.a};
  history[keep] = out;
  return history[0];
}

int look_up(unsigned char index, signed char scale) { return table[index % 4] * scale; }

int point(unsigned index, int value) {
  *cursor = value;
  cursor = slots + index;
  return slots[1];
}

int64_t mix(int8_t a, uint16_t b, int32_t c, uint64_t d, bool e, short f, long g, char h) {
  return (int64_t)((uint64_t)(a + b + e + f + h) ^ (uint64_t)c ^ d / 3 ^ (uint64_t)g);
}

int divide(int a, int b) { return a / b + (a << (b & 63)); }

static unsigned factorial(unsigned n) { return n ? n * factorial(n - 1) : 1; }
unsigned permutations(unsigned n) { return factorial(n); }
