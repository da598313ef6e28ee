; Variables kept in the code segment, as in every course program.
%define PASSES 200
%include "kernel.inc"

begin
count:  dw      0
total:  dw      0
code
.next:  mov     ax, [count]
        add     [total], ax
        xor     bp, [total]
        inc     bp
        inc     word [count]
        jnz     .next
        ret
