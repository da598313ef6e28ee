; ==== MP4: moving the mouse ==================================================

RIGHT           equ     1               ; what a turn adds to a heading
BACK            equ     2
LEFT            equ     3

; Neighbour: find the cell next to a position.
;   In:   DI = position, AL = heading (taken modulo 4)
;   Out:  BX = the neighbour's position, ZF = 1 if it is a wall
Neighbour:
        mov     bl, al
        and     bx, 3
        add     bx, bx                  ; Movement holds words
        mov     bx, [Movement + bx]
        add     bx, di
        cmp     byte [_MAZE + bx], WALL
        ret

; Adv: move the mouse one cell, unless that cell is a wall.
;   In:   AL = heading
;   Out:  AH = 0 if it moved, 1 if blocked; SI = old position, DI = new position
Adv:
        push    bx
        mov     si, [_POS]
        mov     di, si
        mov     ah, 1
        call    Neighbour
        je      .done

        mov     ah, 0
        mov     di, bx
        mov     [_POS], di
.done:
        pop     bx
        ret

; AutoAdv: follow the corridor to a junction or the exit.
;   In:   AL = heading
;   Out:  AL = final heading; AH, SI and DI as the last Adv left them
;
; A corridor may be sealed, with neither. So CX and DL remember the position and
; heading after the first move, and the mouse stops if it ever repeats them.
AutoAdv:
        push    bx
        push    cx
        push    dx
        mov     cx, -1                  ; no move yet

.step:
        call    Delay
        call    Adv
        call    UpdateScreen
        cmp     byte [_MAZE + di], HALL
        jne     .done
        cmp     ah, 0
        jne     .turn

        cmp     cx, -1
        je      .first_move
        cmp     di, cx
        jne     .step
        cmp     al, dl
        jne     .step
        jmp     .done
.first_move:
        mov     cx, di
        mov     dl, al
        jmp     .step

.turn:
        add     al, RIGHT
        call    Neighbour
        jne     .turned
        add     al, LEFT - RIGHT
        call    Neighbour
        jne     .turned
        add     al, BACK - LEFT
        call    Neighbour
        jne     .turned
        sub     al, BACK                ; walled in on all four sides
        jmp     .done
.turned:
        and     al, 3
        jmp     .step

.done:
        pop     dx
        pop     cx
        pop     bx
        ret

; AutoSolve: find the exit, or stop when a key is pressed.
;   In:   AL = heading
;   Out:  AL = final heading, DI = final position, SI = an earlier position
;
; Marks left by `v` or by an interrupted search can hide the way. If a search
; that began with such marks fails, they are cleared and it is tried again.
AutoSolve:
        push    bx
        push    cx
        mov     ch, ah

        mov     cl, 0                   ; the highest cell value before the search
        mov     bx, MAZESIZE - 1
.scan:
        cmp     cl, [_MAZE + bx]
        jae     .scanned
        mov     cl, [_MAZE + bx]
.scanned:
        dec     bx
        jns     .scan

        call    Explore
        cmp     cl, VISPOS
        jb      .done
        call    SearchIsOver
        jc      .done

        mov     bx, MAZESIZE - 1
.unmark:
        cmp     byte [_MAZE + bx], VISPOS
        jb      .unmarked
        mov     byte [_MAZE + bx], DECPOS
.unmarked:
        dec     bx
        jns     .unmark
        call    Explore

.done:
        mov     ah, ch
        pop     cx
        pop     bx
        ret

; Explore: search, depth first, whatever lies in one heading. Unless the search
; is over, the mouse comes back.
;   In:   AL = heading (taken modulo 4)
;   Out:  AL, SI and DI as for AutoSolve; AH is changed
Explore:
        push    bx
        mov     bx, [_POS]
        and     al, 3
        call    AutoAdv
        mov     si, bx                  ; where this corridor began

.arrive:
        mov     bl, al                  ; the heading on arrival, safe across calls
        call    SearchIsOver
        jc      .done
        cmp     byte [_MAZE + di], DECPOS
        je      .fresh
        jb      .done                   ; a hall, so the corridor is sealed
        cmp     di, si
        je      .done                   ; a dead end has already turned it back
        jmp     .retreat

.fresh:
        mov     byte [_MAZE + di], VISPOS
        call    Explore                 ; straight on
        call    SearchIsOver
        jc      .done

        lea     ax, [bx + RIGHT]
        call    Explore
        call    SearchIsOver
        jc      .done

        lea     ax, [bx + LEFT]
        call    Explore
        call    SearchIsOver
        jc      .done
        mov     byte [_MAZE + di], FINPOS

.retreat:
        mov     al, bl
        xor     al, BACK
        call    AutoAdv
        ; The last retreat can pass the start, and find a junction behind it.
        cmp     byte [_MAZE + di], DECPOS
        je      .arrive

.done:
        pop     bx
        ret

; SearchIsOver: is the mouse on the exit, or a key waiting?
;   In:   DI = position
;   Out:  CF = 1 if so
SearchIsOver:
        cmp     byte [_MAZE + di], ENDPOS
        je      .over
        push    ax
        mov     ah, 01h                 ; look at the next key, but leave it
        int     16h
        pop     ax
        jnz     .over
        clc
        ret
.over:
        stc
        ret
