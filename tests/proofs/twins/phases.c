// The invariant is a disjunction: `late` stands still until `step` has passed the mark, and then follows it.
// proves: assertion
// fault: if (step > mark) => if (step >= mark)
#include <assert.h>

void run(int mark, int end)
{
    if (mark < 0 || end < mark)
        return;
    int step = 0, late = mark;
    while (step < end) {
        step++;
        if (step > mark)
            late++;
    }
    assert(late == end);
}
