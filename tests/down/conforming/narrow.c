// bounded: a `char` or a `short` that wraps
static signed char level;

void raise_level(void) { level++; }
