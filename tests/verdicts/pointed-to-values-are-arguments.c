// What a client passes through a pointer is part of its call.
// violated: data-race
// holds: determinism
static int total;

void add(const char *amount) {
    if (amount) total = *amount;
}
