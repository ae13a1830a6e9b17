// assume: Calls are never concurrent.
// proved: `lamp.level` shall never exceed 5.
// proved: `lamp.trim` shall always be between -2 and 0.
// proved: `brighten` shall set `lamp.on` to 1 and leave `lamp.trim` unchanged.
// proved: Only `dim` shall change `lamp.trim`.
// violated: `lamp.trim` shall never be negative.
// violated: `lamp.level` shall never exceed 4.
static struct { unsigned on : 1, level : 3; int trim : 3; } lamp;
static struct other { unsigned on : 2, level : 5; } other;

void brighten(void) { lamp.on = 1; if (lamp.level < 5) lamp.level++; }
void dim(void) { if (lamp.trim > -2) lamp.trim--; other.level = 9; }
