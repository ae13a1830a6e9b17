#include <assert.h>

static int calls;
static int count(int value) { calls++; return value; }

int loops(unsigned char n) {
    int sum = 0;
    for (int i = 0; i < n % 9; i++) {
        if (i == 2) continue;
        if (i == 6) break;
        int j = 0;
        while (j < i) sum += j++;
    }
    do { sum++; if (sum & 1) continue; sum += 2; } while (sum < 4);
    for (;;) if (sum++ > 5) break;
    return sum;
}

int arms(int x) {
    int r = 0;
    switch (x) {
    case -1: r = 1;
    case 0: r += 2; break;
    default: r = 50; __attribute__((fallthrough));
    case 3 ... 5: { int twice = 2 * r; r = twice + 1; break; }
    case 1: switch (r) { case 0: return 77; }
    }
    return r;
}

int switch_in_loop(unsigned char n) {
    int r = 0;
    for (int i = 0; i < n % 6; i++) {
        switch (i) { case 1: continue; case 2: break; default: r += 10; }
        r++;
    }
    return r;
}

int unrolled(unsigned char length) {
    int n = length % 11 + 1, rounds = (n + 2) / 3, done = 0;
    switch (n % 3) {
    case 0: do { done++;
    case 2: done++;
    case 1: done++; } while (--rounds > 0);
    }
    return done;
}

int jumps(unsigned char n) {
    int r = 0;
    if (n == 0) goto out;
    if (n == 1) goto inside;
again:
    r += 2;
    if (r < n % 8) goto again;
    { int kept = 5; r += kept;
inside:
      r += 100; }
out:
    return r;
}

int short_circuit(int a, int b) { int r = count(a) && count(b); r += count(a) || count(b); return r * 10 + calls; }
int guarded_division(int a, int b) { return b > 0 && a / b > 1 ? a / b : -1; }
int comma(int a) { int b = (a &= 7, a++, a * 2); return b; }
int elvis(int a) { int r = count(a) ?: 9; return (r & 63) + calls; }
int void_arms(int a) { a ? (void)count(1) : (void)0; return calls; }

#define LARGER(a, b) ({ __typeof__(a) x = (a), y = (b); x > y ? x : y; })
int statement_values(int a, int b) { return LARGER(a, b) / 2 + LARGER(1, 2) + ({ int z; z = 4; }); }
int early_exit(int a) { int b = ({ if (a > 3) return -1; a / 2; }); return b; }
int asserts(int a) { assert(a != 3 && "three"); return a; }

static int factorial(int n) { return n <= 1 ? 1 : n * factorial(n - 1); }
static int is_odd(unsigned n);
static int is_even(unsigned n) { return n == 0 || is_odd(n - 1); }
static int is_odd(unsigned n) { return n != 0 && is_even(n - 1); }
int recursion(unsigned char n) { return factorial(n % 16) + is_even(n % 7); }

static int ticket(void) { static int next = 40; return next++; }
static int shadow(int calls) { calls /= 2; { int calls = 3; (void)calls; } return calls; }
int statics(int result) { ticket(); { static int next; next++; } return ticket() + shadow(result) / 2; }

static int clamp(int v) { if (v < 0) return 0; if (v > 4) return 4; return v; }
int inlined_twice(int a, int b) { int s = 0; for (int i = 0; i < 2; i++) s += clamp(a) * 5 + clamp(clamp(b) - i); return s; }

static int old_style(a, b) char a; long b; { return a + (b > 2); }
int no_prototype(int a, long b) { return old_style(a, b); }

static int twice(int v) { return v * 2; }
static int (*const handlers[])(int) = { twice, &clamp };
static int apply(int (*f)(int), int v) { return (*f)(v); }
int through_pointers(unsigned char which, int v) { return handlers[which % 3](v) / 2 + apply(clamp, v); }
