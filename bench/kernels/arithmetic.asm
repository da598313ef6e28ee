; Register arithmetic.
%define PASSES 400
%include "kernel.inc"

begin
code
        xor     cx, cx
.next:  add     bp, cx
        xor     bx, bp
        rol     bp, 3
        lea     si, [bx + si + 7]
        sub     bp, si
        dec     cx
        jnz     .next
        ret
