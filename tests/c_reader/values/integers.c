#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

int add(int a, int b) { return a + b; }
int subtract(int a, int b) { return a - b; }
long multiply(long a, int b) { return a * b; }
int divide(int a, int b) { return a / b; }
int modulo(int a, signed char b) { return a % b; }
int least_by_minus_one(int a) { return INT_MIN / (a | 1); }
int negate(int a) { return -a; }
unsigned wrap(unsigned a, unsigned b) { return -a * b - ~b; }
int shift_left(int a, int b) { return a << b; }
long shift_right(long a, unsigned char b) { return a >> b; }
unsigned shift_unsigned(unsigned a, long b) { return a << b; }
int promoted_product(uint16_t a, uint16_t b) { return a * b; }
int mixed_comparison(int a, unsigned b, long c) { return (a < b) + 2 * (c < b) + 4 * (a >= c); }
int narrow(long a) { return (char)a + (unsigned char)a + (short)a + (bool)a; }
int plain_char(void) { return '\xff' + (char)200 + 'a' + L'x'; }
int small_increment(signed char c, unsigned short s) { c++; --s; return c + s; }
int bool_update(bool b, int x) { bool c = b; b++; c--; b &= x; return b * 2 + c; }
int increments(int a) { int b = a++; int c = --a; return b == c; }
int compound(char c, unsigned u, int i) { c += 300; u /= i; i %= 7u; c >>= 1; u ^= c; return c + (u & 255) + i; }
int compound_shift(short s, int n) { s <<= n; return s; }
int chained(int a) { char c; long l; l = c = a = a / 2; return l + c; }
long wide(long a, long b) { __int128 p = (__int128)a * b; return p >> 70; }
long wide_unsigned(unsigned long a) { unsigned __int128 p = -(unsigned __int128)a; return (p / 3 > a) + (long)(p >> 100); }
long limits(void) { return (UINT64_MAX >> 3) + INT64_MIN + 0x80000000 + 017 + UINT32_C(5); }
int logic(int a, int b) { return !a + !!b + (a && b) * 2 + (a || b) * 4 + (a & b & 1 | 8); }
int absolute(int a, long b) { return (abs(a | 1) & 15) + (labs(b / 2) > 1); }
int likely(int a) { return __builtin_expect(a > 2, 0) ? 5 : 6; }

long checked_same(int a, int b) { int r; return __builtin_add_overflow(a, b, &r) ? -1L - r : r; }
long checked_mixed(unsigned a, long b) { short r; int o = __builtin_sub_overflow(a, b, &r); return o * 100000 + r; }
long checked_product(unsigned long a, unsigned long b) { long r, o = __builtin_mul_overflow(a, b, &r); return o ^ r; }

enum colour { RED, GREEN = 5, BLUE };
enum sign { BELOW = -1, ABOVE = 1 };
enum huge { HUGE = 1L << 40 };
typedef enum __attribute__((packed)) { TINY = 200 } tiny;

int enums(int a) { enum colour c = a; enum sign s = a; tiny t = a; return (c > BLUE) + 2 * (s > ABOVE) + t; }
long enum_sizes(void) { return sizeof(enum colour) + 10 * sizeof(enum huge) + 100 * sizeof(tiny) + HUGE; }
int generic(long a) { return _Generic(a, int: 1, long: 2, default: 3) + __builtin_choose_expr(sizeof a == 4, 10, 20); }
int type_of(short a) { __typeof__(a + 1) b = a; __auto_type c = a; __typeof__(short) *p = &c; return sizeof b + *p; }
