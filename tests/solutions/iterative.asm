; No recursion: AutoSolve keeps its own table of junctions. Adv moves first and undoes a bad move.
; It has a main program that never ends, and a stack of 16 bytes.
%include "maze.def"
global Adv, AutoAdv, AutoSolve
segment stkseg stack
        resb    16
segment code
_MAZE   times MAZESIZE db 0
_POS    dw      0
Movement dw     -80, 1, 80, -1
way_in  times MAZESIZE db 0             ; by junction: the heading that first led there
tried   times MAZESIZE db 0
came_from dw    0

..start: jmp    $
Delay:  jmp     $
UpdateScreen: jmp $

Adv:    push    bp
        mov     bp, ax
        and     bp, 3
        add     bp, bp
        mov     bp, [ds:Movement + bp]
        mov     si, [_POS]
        add     [_POS], bp
        mov     di, [_POS]
        xor     ah, ah
        cmp     byte [_MAZE + di], WALL
        jne     .ok
        mov     [_POS], si
        mov     di, si
        inc     ah
.ok:    pop     bp
        ret

AutoAdv:
        push    dx
        mov     dl, al                  ; the heading of the last move
        mov     dh, 0
.try:   call    Adv
        test    ah, ah
        jnz     .turn
        call    Delay
        call    UpdateScreen
        mov     dl, al
        mov     dh, 0
        cmp     byte [_MAZE + di], HALL
        je      .try
        jmp     .done
.turn:  cmp     byte [_MAZE + di], HALL
        jne     .done
        inc     dh
        mov     al, dh                  ; turns of 1, 3 and 2
        shr     al, 1
        xor     al, dh
        add     al, dl
        and     al, 3
        jmp     .try
.done:  pop     dx
        ret

AutoSolve:
        push    bx
        xor     bx, bx                  ; depth
.walk:  mov     di, [_POS]
        mov     [came_from], di
        call    AutoAdv
        cmp     byte [_MAZE + di], ENDPOS
        je      .done
        cmp     byte [_MAZE + di], DECPOS
        je      .fresh
        cmp     di, [came_from]
        je      .choose
        xor     al, 2
        call    AutoAdv
        jmp     .choose
.fresh: mov     byte [_MAZE + di], VISPOS
        mov     [way_in + di], al
        mov     byte [tried + di], 0
        inc     bx
.choose:
        mov     al, [tried + di]
        cmp     al, 3
        je      .finished
        inc     byte [tried + di]
        add     al, [way_in + di]
        dec     al
        and     al, 3
        jmp     .walk
.finished:
        mov     byte [_MAZE + di], FINPOS
        dec     bx
        jz      .done
        mov     al, [way_in + di]
        xor     al, 2
        call    AutoAdv
        jmp     .choose
.done:  pop     bx
        ret
