// unknown: `count` shall never exceed 1.
// All else is unknown.
static int count;

void TIM2_IRQHandler(void) { count++; }
int get(void) { return count; }
