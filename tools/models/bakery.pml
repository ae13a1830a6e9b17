#define N 5
#define MOST 12
#define all(test) (test(0) && test(1) && test(2) && test(3) && test(4))
#define is_low(j) (ticket[j] < MOST)
#define is_behind(j) (!choosing[j] && (ticket[j] == 0 || ticket[j] * N + j >= ticket[_pid] * N + _pid))
byte ticket[N], chosen[N];
bit choosing[N];
hidden byte k;

active [N] proctype customer() {
  do
  :: d_step { all(is_low); choosing[_pid] = 1 };
     d_step { for (k : 0 .. N - 1) { chosen[_pid] = (ticket[k] > chosen[_pid] -> ticket[k] : chosen[_pid]) }; skip };
     d_step { ticket[_pid] = chosen[_pid] + 1; chosen[_pid] = 0; choosing[_pid] = 0 };
     d_step { all(is_behind) };
     d_step { ticket[_pid] = 0 }
  od
}
