; Saving and restoring registers.
%define PASSES 200
%include "kernel.inc"

begin
code
        xor     cx, cx
.next:  push    bp
        push    cx
        push    bx
        pop     si
        pop     bx
        pop     dx
        add     bp, bx
        xor     bp, si
        dec     cx
        jnz     .next
        ret
