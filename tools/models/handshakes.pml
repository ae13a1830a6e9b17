#define N 13
chan link[N + 1] = [0] of { bit };

active [N] proctype stage() {
  do
  :: link[_pid]?0; link[_pid + 1]!0
  :: link[_pid]?1; link[_pid + 1]!1
  od
}
active proctype source() { do :: link[0]!0 :: link[0]!1 od }
active proctype sink() { do :: link[N]?_ od }
