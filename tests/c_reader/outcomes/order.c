#include <assert.h>

static int counter, cells[2];
static int next(void) { return ++counter; }
static int peek(void) { return counter; }
static int bump(int *p) { return ++*p; }
static int digits(int a, int b, int c) { return a * 100 + b * 10 + c; }

void both_orders(void) {
    int difference = next() - next();
    assert(difference == 1 || difference == -1);
    assert(difference == -1); //! assertion
}
void read_beside_call(void) {
    assert(counter + next() == 1); //! assertion
}
void index_beside_call(void) {
    cells[counter] = next();
    assert(cells[0] + cells[1] == 1);
    assert(cells[1] == 1); //! assertion
}
void own_local(void) {
    int x = 0;
    assert(x + bump(&x) == 1); //! assertion
}
void every_order(void) {
    assert(digits(next(), next(), next()) != 213); //! assertion
}
void sequenced(void) {
    assert(peek() + peek() == 0);
    counter += next();
    assert(counter == 2);
}
void too_many(void) {
    int all[] = { next(), next(), next(), next(), next() }; //! unsupported: every order
    assert(all[4] == 5);
}
