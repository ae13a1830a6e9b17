// proved: `pop` shall ensure `result >= 0`.
// broken: value <= 0 => value <= 0 && count != 200
// assume: Calls are never concurrent.
static int slots[1000];
static unsigned count;

void push(int value) {
    if (value <= 0) return;
    if (count < 1000) slots[count++] = value;
}

int pop(void) {
    if (count == 0) return 0;
    int top = slots[--count];
    slots[count] = -1;
    return top;
}
