; Insertion sort of 2,000 pseudo-random words.
%define PASSES 20
%include "kernel.inc"

begin
code
        mov     si, 3998
.fill:  imul    bp, 25173
        add     bp, 13849
        mov     [es:si], bp
        sub     si, 2
        jns     .fill
        mov     si, 2
.take:  mov     ax, [es:si]
        mov     di, si
.shift: mov     bx, [es:di - 2]
        cmp     bx, ax
        jbe     .place
        mov     [es:di], bx
        sub     di, 2
        jnz     .shift
.place: mov     [es:di], ax
        add     si, 2
        cmp     si, 4000
        jb      .take
        xor     bp, [es:1000]
        ret
