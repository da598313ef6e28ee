; Short loops that end in the loop instruction.
%define PASSES 300
%include "kernel.inc"

begin
code
        xor     cx, cx
        xor     si, si
.next:  es lodsb
        add     ax, cx
        add     bp, ax
        loop    .next
        ret
