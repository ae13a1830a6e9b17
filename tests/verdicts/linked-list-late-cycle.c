// The tenth node makes a cycle.
// assume: Calls are never concurrent.
// violated: `list(head, next)` shall always hold.
static struct node { struct node *next; } *head, nodes[10];
static int count;

void push(void) {
    if (count == 10) return;
    nodes[count].next = head;
    head = &nodes[count++];
    if (count == 10) nodes[0].next = head;
}
