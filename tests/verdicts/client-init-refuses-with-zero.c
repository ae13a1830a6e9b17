// assume: Calls are never concurrent.
// holds: `g->step` shall never be less than 1.
struct gauge { unsigned step; };

unsigned char gauge_init(struct gauge *g, unsigned step) {
    if (!g || step == 0) return 0;
    g->step = step;
    return 1;
}

unsigned gauge_steps(const struct gauge *g, unsigned distance) { return distance / g->step; }
