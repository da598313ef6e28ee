; Painting the text screen a cell at a time.
%define PASSES 8000
%include "kernel.inc"

begin
code
        push    0B800h
        pop     es
        mov     di, 3998
.next:  lea     ax, [bp + di]
        and     ax, 7F7Fh
        mov     [es:di], ax
        sub     di, 2
        jns     .next
        add     bp, [es:2000]
        ret
