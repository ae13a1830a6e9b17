const N: 5; MOST: 12;
type customer: 0..N - 1;
var ticket, chosen: array [customer] of 0..MOST + N;
    place: array [customer] of 0..4;

startstate for i: customer do ticket[i] := 0; chosen[i] := 0; place[i] := 0; end; end;

ruleset i: customer do
  rule place[i] = 0 & forall j: customer do ticket[j] < MOST end ==> place[i] := 1; end;
  rule place[i] = 1 ==>
    for j: customer do if ticket[j] > chosen[i] then chosen[i] := ticket[j]; end; end;
    place[i] := 2;
  end;
  rule place[i] = 2 ==> ticket[i] := chosen[i] + 1; chosen[i] := 0; place[i] := 3; end;
  rule place[i] = 3 & forall j: customer do
    place[j] != 1 & place[j] != 2 & (ticket[j] = 0 | ticket[j] * N + j >= ticket[i] * N + i)
  end ==> place[i] := 4; end;
  rule place[i] = 4 ==> ticket[i] := 0; place[i] := 0; end;
end;
