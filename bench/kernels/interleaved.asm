; Variables between two pieces of running code, where no layout can give them a page of their own.
%define PASSES 60
%include "kernel.inc"

begin
code
.next:  mov     ax, [count]
        add     [total], ax
        call    mix
        inc     word [count]
        jnz     .next
        ret

        align   2
count:  dw      0
total:  dw      0

mix:    xor     bp, [total]
        inc     bp
        ret
