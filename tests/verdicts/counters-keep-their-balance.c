// Neither rule is inductive without `lent - returned == out`.
// proved: `returned` shall never exceed `lent`.
// proved: When `returned < lent`, `give_back` shall return 1.
// assume: Calls are never concurrent.
static unsigned lent, returned, out;

int lend(void) {
    if (lent == 4000000000u) return 0;
    lent++;
    out++;
    return 1;
}

int give_back(void) {
    if (out == 0) return 0;
    out--;
    returned++;
    return 1;
}
