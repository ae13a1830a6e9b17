// bounded: C leaves the order of some operands open
static unsigned level;

static unsigned raise_level(void) { return ++level; }
unsigned sum(void) { return level + raise_level(); }
