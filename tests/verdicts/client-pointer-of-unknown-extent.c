// unknown: memory
// unknown: conformance
// All else is unknown.
int pick(const int *table, unsigned index) { return table[index]; }
