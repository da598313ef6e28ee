; Searches as the 1996 library did, with none of our fixes. It holds the routines alone.
%include "maze.def"
extern _MAZE, _POS, Movement, UpdateScreen, Delay
segment code

Adv:
        push    bx
        mov     bl, al
        mov     bh, 0
        shl     bx, 1
        mov     si, [_POS]
        mov     di, si
        add     di, [Movement + bx]
        cmp     byte [_MAZE + di], WALL
        je      .blocked
        mov     [_POS], di
        mov     ah, 0
        jmp     .done
.blocked:
        mov     di, si                  ; stay
        mov     ah, 1
.done:
        pop     bx                      ; Adv's
        ret                             ; from Adv

AutoAdv:
        push    cx
.beat:
        call    Delay
        call    Adv
        call    UpdateScreen
        mov     cl, [_MAZE + di]
        cmp     cl, HALL
        jne     .stop
        cmp     ah, 0
        je      .beat
        inc     al                      ; right
        call    IsWall
        jne     .beat
        add     al, 2                   ; left
        call    IsWall
        jne     .beat
        dec     al                      ; back
        and     al, 3                   ; wrap
        jmp     .beat
.stop:
        pop     cx
        ret                             ; from AutoAdv

IsWall:
        push    bx                      ; IsWall's
        and     al, 3
        movzx   bx, al
        add     bx, bx
        mov     bx, [Movement + bx]
        cmp     byte [_MAZE + bx + di], WALL
        pop     bx                      ; IsWall's
        ret

AutoSolve:
        push    dx
        push    bp
        mov     bp, di
        call    AutoAdv                 ; explore
        mov     si, bp
        mov     dl, al
        cmp     byte [_MAZE + di], ENDPOS
        je      .return                 ; arrived
        cmp     byte [_MAZE + di], DECPOS
        je      .fresh
        cmp     di, bp
        je      .return
        jmp     .retreat
.fresh:
        mov     byte [_MAZE + di], VISPOS
        mov     dh, 0
.branch:
        mov     al, dl
        add     al, dh
        and     al, 3
        call    AutoSolve
        cmp     byte [_MAZE + di], ENDPOS
        je      .return                 ; found below
        add     dh, dh                  ; 0, 1, 3
        inc     dh
        cmp     dh, 7
        jb      .branch
        mov     byte [_MAZE + di], FINPOS
.retreat:
        mov     al, dl
        xor     al, 2
        call    AutoAdv                 ; go back
.return:
        pop     bp
        pop     dx
        ret                             ; from AutoSolve
