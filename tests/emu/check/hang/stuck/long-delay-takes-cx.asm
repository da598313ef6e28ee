; Each pass takes four million instructions, and the delay leaves CX at 0.
org 100h
        mov     cx, 5
again:  call    Delay
        loop    again ; here
        mov     ax, 4C00h
        int     21h

Delay:  mov     cx, 20
.outer: mov     dx, 0FFFFh
.inner: sub     dx, 1
        cmp     dx, 1
        jne     .inner
        loop    .outer
        ret
