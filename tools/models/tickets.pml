#define N 8
byte next, serving, ticket[N];
bit waits[N];

active [N] proctype thread() {
  do
  :: d_step { ticket[_pid] = next; next = (next + 1) % N; waits[_pid] = 1 };
     d_step { ticket[_pid] == serving; waits[_pid] = 0; ticket[_pid] = 0 };
     d_step { serving = (serving + 1) % N }
  od
}

ltl { [] (waits[0] -> <> !waits[0]) }
