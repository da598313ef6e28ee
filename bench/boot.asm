; A boot sector that lets QEMU run a kernel: it loads the .com that follows it on the disk, and
; serves the two DOS calls that kernels make through QEMU's debug ports.
        org     7C00h
        xor     ax, ax
        mov     ds, ax
        mov     word [21h * 4], dos
        mov     [21h * 4 + 2], ax
        mov     ax, 1000h
        mov     es, ax
        mov     ds, ax
        mov     ss, ax
        mov     sp, 0FFFEh
        mov     ax, 0210h               ; read 16 sectors, from the second on
        mov     bx, 100h
        mov     cx, 2
        mov     dh, 0
        int     13h
        jmp     1000h:100h

dos:    cmp     ah, 4Ch
        jne     .print
        out     0F4h, al                ; QEMU exits with status 1
.print: mov     al, dl
        out     0E9h, al
        iret

        times 510 - ($ - $$) db 0
        dw      0AA55h
