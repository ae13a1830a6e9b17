// assume: Calls are never concurrent.
// proved: Once `sealed`, `value` shall never change.
// violated: Once `value == 3`, `value == 3` shall always hold.
// proved: While `sealed`, `value != 0` shall hold.
// violated: While `value != 0`, `sealed` shall hold.
static _Bool sealed;
static int value;
void set(int to) { if (!sealed) value = to; }
void seal(int last) { if (!sealed && last != 0) { value = last; sealed = 1; } }
