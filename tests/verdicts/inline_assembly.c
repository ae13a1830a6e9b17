// unknown: `bits` shall never exceed 32.
// unknown: conformance
// All else is unknown.
// assume: Calls are never concurrent.
static unsigned bits;
void set(unsigned word) { __asm__("" : "=r"(bits) : "0"(word)); }
