; Recursive Fibonacci.
%define PASSES 100
%include "kernel.inc"

begin
code
        mov     ax, 24
.fib:   cmp     ax, 2
        jb      .leaf
        dec     ax
        call    .fib
        dec     ax
        call    .fib
        add     ax, 2
        ret
.leaf:  add     bp, ax
        ret
