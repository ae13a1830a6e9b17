#include <assert.h>
#include <limits.h>
#include <stdlib.h>

#define STEP(n) ((n) * 2)
struct pair { int a, b; };
static int position = INT_MAX - 1, claimed[3];
static struct pair kept;

int overflows(int steps) {
    return position + steps; //! overflow: `position + steps` overflows int
}
int quotes_macros(int steps) {
    assert(steps + INT_MAX != 0); //! overflow: overflows int
    return position - STEP(steps); //! overflow: `position - STEP(steps)` overflows int
}
int divides(int a) {
    return 10 / (a - 1); //! division-by-zero: `10 / (a - 1)` divides by zero
}
int shifts(int a) {
    return 1 << a; //! overflow: shifts by an amount out of range
}
int absolute(int a) {
    return abs(a ? a : INT_MIN); //! overflow
}
void asserts(int a) {
    assert(a < 3); //! assertion: assertion `a < 3` fails
}
static void claim(int *seats, int i) {
    seats[i] = 1; //! memory: index of `claimed` is out of bounds
}
void out_of_bounds(int i) { claim(claimed, i); }
int one_past_the_end(void) { int *end = &claimed[3]; return end - claimed; }
int unset(int a) {
    int x;
    if (a) x = 1;
    (void)x;
    return x; //! uninitialized: `x` is read before it is set
}
void unset_each_round(void) {
    for (int i = 0; i < 2; i++) {
        int x;
        if (i == 0) x = 1;
        position = x; //! uninitialized
    }
}
int skipped_initialiser(int a) {
    switch (a) {
    case 0:;
        int x = 1;
    case 1:
        return x; //! uninitialized
    }
    return 0;
}
int unset_field(void) {
    struct pair p;
    p.a = 1;
    kept = p;
    position = kept.a;
    return kept.b; //! uninitialized: `kept.b`
}
static int forgets(int a) { if (a) return 1; }
void no_result(void) {
    forgets(0);
    for (int i = 1; i >= 0; i--)
        position = forgets(i); //! uninitialized: `forgets` returns no value
}
static int *escape(void) { int local = 1; return &local; }
int dangling(void) {
    return *escape(); //! memory: `*escape()`
}
int out_of_scope(void) {
    int *p = NULL;
    { int inner = 1; p = &inner; }
    return *p; //! memory
}
int null_field(void) {
    struct pair *p = NULL;
    return p->b; //! memory: `p->b`
}
void literal(void) {
    char *text = "abc";
    text[0] = 'x'; //! memory: read-only
}
void null_function(void) {
    static void (*hook)(void);
    hook(); //! memory: `hook` is called while it is null
}
void ends(int a) {
    if (a) exit(1); else abort();
    assert(0);
}
void overlaps(int n) {
    int cells[4] = { 0 };
    __builtin_memmove(cells + 1, cells, 8);
    __builtin_memcpy(cells + 2, cells, 8);
    __builtin_memcpy(cells + 1, cells, 8); //! memory: overlap
}
long half_copied(unsigned char n) {
    long from[1] = { 1 }, to[1];
    __builtin_memcpy(to, from, n % 8);
    return to[0]; //! uninitialized
}
