use itertools::Itertools;

use crate::common::Project;

const CODE: &str = r#"#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
extern int link_open(void);
extern void link_send(int value), link_close(void);
typedef struct { pthread_mutex_t lock; int count; int *slots; } stack;
stack *stack_new(void) {
    stack *it = calloc(1, sizeof *it);
    if (it && !(it->slots = calloc(2, sizeof(int)))) { free(it); return NULL; }
    if (it) pthread_mutex_init(&it->lock, NULL);
    return it;
}
int stack_push(stack *it, int value) {
    pthread_mutex_lock(&it->lock);
    int has_room = it->count < 2 || (it->count == 2 && value == 7);
    if (has_room) it->slots[it->count++] = value;
    pthread_mutex_unlock(&it->lock);
    if (!has_room) errno = ENOSPC;
    return has_room;
}
int stack_pop(stack *it, int *out) {
    pthread_mutex_lock(&it->lock);
    int has_any = it->count > 0;
    if (has_any) *out = it->slots[--it->count] & 255;
    pthread_mutex_unlock(&it->lock);
    return has_any;
}
int announce(int times) {
    if (link_open()) return -1;
    for (int i = 0; i < times % 4; i++) link_send(i);
    if (times != 1) link_close();
    return 0;
}
void stack_free(stack *it) { free(it->slots); free(it); }
"#;

const DOCUMENT: &str = r#"```protocol
Link = link_open -> (when result == 0 -> Open | when result != 0 -> return -> STOP)
Open = link_send +5 -> Open | link_close -> return -> STOP
```

- R1: `it->count` shall never exceed 1.
- R2: When `it->count > 0`, `stack_pop` shall set `*out` to `old(it->slots[it->count - 1])`. "Quotes" */ stay text.
- R3: `announce` shall follow protocol `Link`.
- R4: `announce` shall call `link_send` at most 2 times.
- R5: `announce` shall cost at most 10.
- R6: `announce` shall return 0 or -1.
"#;

const CLIENT: &str = r#"#include <errno.h>
#include <pthread.h>
#include <stdio.h>
void *stack_new(void), stack_free(void *);
int stack_push(void *, int), stack_pop(void *, int *), announce(int);
int link_open(void) { return 0; }
void link_send(int value) {}
void link_close(void) {}
void bimap_violated(const char *id, const char *function, const char *text) { printf("%s %s\n", id, function); errno = 0; }
void bimap_measured(const char *id, const char *function, long long most, const char *unit) { fputs(id, stderr); }
static void *churn(void *it) {
    for (int i = 0, out; i < 20000; i++) stack_pop(it, &out), announce(2);
    return it;
}
int main(void) {
    void *it = stack_new();
    pthread_t other;
    int out;
    stack_push(it, 1);
    pthread_create(&other, NULL, churn, it);
    pthread_join(other, churn(it) ? NULL : &it);
    stack_push(it, 256), stack_pop(it, &out), announce(1), announce(3);
    stack_push(it, 1), stack_push(it, 2);
    printf("%d\n", !stack_push(it, 3) && errno == ENOSPC);
    stack_push(it, 7), stack_free(it);
}
"#;

#[test]
fn it_reports_each_broken_rule_and_nothing_else() {
    let project = Project::new(&[("api.c", CODE), ("req.md", DOCUMENT), ("client.c", CLIENT)]);
    project.run("extract api.c req.md --engines explore");
    let ran = project.run("down bimap-out/spec.yaml --to monitor --engines native");
    assert_eq!(ran.stdout, "wrote bimap-out/monitor.c\n", "{}", ran.stderr);
    let expected =
        "R2 stack_pop,R3 announce,R4 announce,R5 announce,R1 stack_push,R1 stack_push,1,R1 stack_push,memory free";
    for compiler in ["gcc", "clang"] {
        let build = format!("{compiler} -O2 -Wall -Wextra -Werror -c bimap-out/monitor.c");
        let ran = project.shell(&format!("{build} && {compiler} -pthread monitor.o client.c && ./a.out"));
        assert_eq!(ran.stdout.lines().join(","), expected, "{}", ran.stderr);
        assert!(ran.stderr.starts_with("R5"));
    }
}

#[test]
fn what_is_proved_costs_nothing() {
    let project = Project::example("modem");
    project.run("extract src/api.c req.md --engines explore");
    project.run("down bimap-out/spec.yaml --to monitor --engines prove");
    let ran = project
        .shell("for it in src/api.c bimap-out/monitor.c; do clang -O2 -S $it -o - | grep -v .file | cksum; done");
    let (plain, monitored) = ran.stdout.lines().collect_tuple().unwrap();
    assert!(plain == monitored && ran.stderr.is_empty(), "{}", project.read("bimap-out/monitor.c"));
}
