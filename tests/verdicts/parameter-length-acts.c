// unknown: `count_of` shall return `count`.
// All else is unknown.
unsigned count_of(unsigned count, int items[count++]) { return count; }
