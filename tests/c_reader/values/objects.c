#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct point { int x, y; };
typedef struct { struct point corner[2]; char tag; struct { short depth; struct { long id; }; }; } box;

static const int primes[] = { 2, 3, 5, 7 };
static int sparse[6] = { [4] = 9, [1] = 3, 4 };
static int ranged[5] = { [1 ... 3] = 8 };
static uint8_t grid[3][2] = { { 1, 2 }, 3, 4 };
static box crate = { .corner[1].y = 6, .tag = 'c', .id = 1L << 40 };
static char word[8] = "hi\n\377", braced[] = { "ok" };
static const char *names[] = { "zero", "one" };
static int *second = &sparse[1], *after = sparse + 2, *literal = (int[]){ 4, 5 };
static struct node { struct node *next; int value; } last = { 0, 2 }, first = { &last, 1 };
static const int base = 3;
static int derived = base * 2 + (1 ? sizeof(box) : 0) + (base && 1);
static struct { double weight; union { int i; char c; } u; unsigned flag : 1, : 3; int count; } mixed = { 1.5, { 2 }, 1, 7 };

int table(int i) { return primes[i]; }
int reversed(unsigned char i) { return i[sparse] + ranged[i % 5]; }
int matrix(int i, long j) { grid[i][j] += 255; return grid[i][j]; }
long nested(void) { return crate.corner[1].y + crate.corner[0].x + crate.tag + crate.depth + crate.id; }
int strings(unsigned char i) { return word[i % 8] + braced[i % 3] + names[i & 1][2] + "abc"[i % 4] + __func__[0]; }
int addresses(void) { return *second + after[0] + literal[1] + first.next->value + derived + mixed.count; }
int lists(int a) { int v[4] = { a / 2, [2] = 1 }, s = { 3 }; char t[4] = "x"; box b = { .depth = 2 }; return v[0] + v[1] + v[2] + s + t[0] + t[3] + b.depth + b.id; }

static struct point make(int x) { return (struct point){ .y = x, .x = 1 }; }
static struct point flip(struct point p) { if (p.y > 2) return p; int t = p.x; p.x = p.y; p.y = t; return p; }
static box whole(void) { return crate; }
int by_value(short a) { struct point p = make(a), q = flip(p); return p.y * 3 + q.x + make(2).y + (a ? p : q).x + whole().corner[1].y; }
int swapped(short a) { struct point p = { a, 1 }; p = (struct point){ p.y, p.x }; crate.corner[0] = p; return crate.corner[0].y * 2 + p.x; }
int half_set(short a) { struct point p, q; p.x = a; q = p; return q.x; }

static void exchange(int *a, int *b) { int t = *a; *a = *b; *b = t; }
static int total(const int *values, size_t n) { int s = 0; for (size_t i = 0; i < n; i++) s += values[i]; return s; }
static int walk(const int *p, const int *end) { int s = 0; while (p < end) s += *p++; return s; }
static int *slot(int i) { return i >= 0 && i < 6 ? &sparse[i] : NULL; }
static int bump(int *p) { return ++*p; }
int out_parameters(int a, int b) { exchange(&a, &b); return a / 2 - b / 4; }
int arrays(unsigned char n) { int own[3] = { 1, 2, 3 }; return total(own, n % 4) + total(primes + 1, 2) + walk(own, own + n % 4) * 10; }
int maybe_null(int i) { return *slot(i); }
int frozen_index(unsigned char i) { i %= 5; int *p = &sparse[i]; i++; *p += 1; return p[1] + sparse[i - 1]; }
int distances(unsigned char i) { int *p = slot(i % 6), *q = &sparse[5]; return (q - p) * 10 + (q - sparse) + (p == q) + (p <= q - 1); }
int indirect(int a) { int x = 1, y = 2, *p = a ? &x : &y, **pp = &p; **pp += 5; bump(&x); return x * 10 + y; }
int untyped(int a) { void *v = &a; unsigned *u = v; struct point p = { 4, 5 }; return (*u >> 28) + *(int *)&p + *(int *)((char *)&p + 4); }
int container(void) { int *y = &crate.corner[1].y; return ((struct point *)((char *)y - offsetof(struct point, y)))->y; }
long round_trip(int a) { void *v = (void *)(intptr_t)a; return (intptr_t)v + (v == NULL); }
int boxed_in_loop(unsigned char n) { int s = 0; for (int i = 0; i < n % 4; i++) { int k = i, *p = &k; p = p; if (i == 1) continue; s += *p; } return s; }
int rows(unsigned char i) { uint8_t (*row)[2] = grid + i % 3; return (*row)[1] + sizeof *row; }

int filled(unsigned char c) { int v[3]; memset(v, c, sizeof v); memset(&crate, 0, sizeof crate); memset(&grid[0][0], 1, sizeof grid); return v[2] / 2 + crate.tag + grid[2][1]; }
int copied(void) { struct point p; int v[4] = { 0 }; memcpy(&p, &crate.corner[1], sizeof p); memcpy(v + 1, primes, 2 * sizeof *v); memmove(v, v + 1, 12); return p.y + v[0] * 10 + v[1] * 100 + v[3]; }

struct __attribute__((packed)) tight { char c; int i; short s; };
struct trailing { char c; long l; } __attribute__((packed, aligned(4)));
struct wide { char c; _Alignas(32) int i; long double d; };
struct bits { char c; int a : 7, b : 30; long : 0; char d; short : 5; unsigned e : 2; };
typedef int lonely __attribute__((aligned(16)));
struct assorted { char c; lonely l; union { char b[9]; int i; } u; _Atomic long n; void (*f[2])(int); int rest[]; };
static const size_t by_hand = (size_t)&((struct tight *)0)->s;
long sizes(unsigned char i) {
    const long all[] = { sizeof(box), sizeof(struct tight), sizeof(struct trailing), sizeof(struct wide), sizeof(struct bits), sizeof(struct assorted), _Alignof(struct wide), sizeof mixed };
    long hash = offsetof(struct bits, d) + offsetof(struct assorted, rest) * 3 + offsetof(box, corner[1].y) * 5 + offsetof(box, id) * 7;
    for (int k = 0; k < 8; k++) hash = hash * 31 + all[k];
    return hash + by_hand + offsetof(struct assorted, f[i & 1]);
}

#define PAIR struct { struct { char a; } one; struct { long b, c; } two; }
static PAIR pair = { { 1 }, { 2, 3 } };
int from_one_macro(void) { return pair.one.a + pair.two.c + sizeof pair.one + sizeof pair; }
int local_types(void) { struct point outer = { 1, 2 }; { struct point { char z[3]; } inner = { "ab" }; typedef char box; return outer.y + sizeof outer + sizeof inner + sizeof(box); } }

#pragma pack(push, 2)
struct wire { char kind; long length; struct { char a; int b; } inner; unsigned x : 9, y : 30; char end; };
typedef struct { char c; int i; } header;
#pragma pack(pop)
static struct wire frame = { 1, 2, { 3, 4 } };
int pragma_pack(void) { return frame.inner.b + sizeof frame * 10 + offsetof(struct wire, end) * 1000 + sizeof(header) * 100000; }
struct roomy { char c; } __attribute__((aligned));
int greatest_alignment(void) { return sizeof(struct roomy); }
