; An AutoAdv with one bug in it, which docs/debugger.md tracks down.
%include "maze.def"

segment code

AutoAdv:
        push    bx
.step:  call    Delay
        call    Adv
        call    UpdateScreen
        cmp     byte [_MAZE + di], HALL
        jne     .done
        cmp     ah, 0
        je      .step

        inc     al                      ; blocked: try right,
        call    IsWall
        jne     .step
        xor     al, 2                   ; then left,
        call    IsWall
        jne     .step
        dec     al                      ; or else turn back
        and     al, 3
        jmp     .step
.done:  pop     bx
        ret

IsWall: mov     bl, al
        mov     bh, 0
        add     bx, bx
        mov     bx, [Movement + bx]
        cmp     byte [_MAZE + bx + di], WALL
        ret
