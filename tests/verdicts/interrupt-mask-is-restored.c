// assume: `tick` 是优先级为 3 的中断处理函数。
// assume: `irq_save` 屏蔽中断。
// assume: `irq_restore` 开启中断。
// proved: data-race
// proved: `a == b` shall always hold.
static inline unsigned irq_save(void) { unsigned key; __asm__ volatile("movl $1, %0" : "=r"(key)); return key; }
static inline void irq_restore(unsigned key) { __asm__ volatile("" : : "r"(key) : "memory"); }
static char a, b;

void tick(void) { a = b = 1; }
static void clear_a(void) { unsigned key = irq_save(); a = 0; irq_restore(key); }
void clear(void) { unsigned key = irq_save(); clear_a(); b = 0; irq_restore(key); }
