; Running sums over an array of words.
%define PASSES 600
%include "kernel.inc"

begin
code
        xor     si, si
.next:  mov     ax, [es:si]
        add     bp, ax
        add     bp, si
        mov     [es:si], bp
        add     si, 2
        jnz     .next
        ret
