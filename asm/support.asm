; ==== Drawing and waiting ====================================================

; UpdateScreen: show a move, in whichever view is on.
;   In:   SI = old position, DI = new position, AL = heading
UpdateScreen:
        cmp     byte [VidMode], GRMODE
        je      .graphics
        call    UpdateTextScreen
        ret
.graphics:
        call    UpdateGrScreen
        ret

; Delay: wait 2 ms for each unit of mazedelay.
Delay:
        push    ax
        push    cx
        push    dx

        mov     al, [mazedelay]
        mov     ah, 0
        mov     dx, 2000
        mul     dx                      ; DX:AX = microseconds
        mov     cx, dx                  ; the BIOS wants them in CX:DX
        mov     dx, ax
        mov     ah, 86h
        int     15h

        pop     dx
        pop     cx
        pop     ax
        ret
