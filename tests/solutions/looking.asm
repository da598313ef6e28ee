; Looks before it steps, prefers left, draws before the delay, and uses the 386.
; Its AutoAdv returns the start of the run in SI, and its AutoSolve relies on that.
%include "MAZE.DEF"
segment code

steps:  dd      -80, 1, 80, -1

peek:   push    ebx                     ; ZF = a wall lies in heading AL from _POS
        movzx   ebx, al
        mov     bx, [steps + 4 * ebx]
        add     bx, [_pos]
        cmp     byte [_maze + bx], WALL
        pop     ebx
        ret

adv:    mov     si, [_pos]
        call    peek
        setz    ah
        jz      .out
        movzx   edi, al
        mov     di, [steps + 4 * edi]
        add     [_pos], di
.out:   mov     di, [_pos]
        ret

autoadv:
        push    word [_pos]
        mov     di, [_pos]
.look:  call    peek
        jnz     .go
        cmp     byte [_maze + di], HALL
        jne     .out
        dec     al
        and     al, 3
        call    peek
        jnz     .go
        xor     al, 2
        call    peek
        jnz     .go
        inc     al
        and     al, 3
.go:    call    adv
        call    updatescreen
        call    delay
        cmp     byte [_maze + di], HALL
        je      .look
.out:   pop     si
        mov     ah, 0EEh
        stc
        ret

autosolve:
        push    cx
        call    autoadv
        mov     ch, al
        cmp     byte [_maze + di], ENDPOS
        je      .out
        cmp     si, di
        je      .out
        cmp     byte [_maze + di], DECPOS
        jne     .back
        inc     byte [_maze + di]
        mov     cl, 3
.try:   mov     al, ch
        add     al, cl
        and     al, 3
        call    peek
        jz      .next
        call    autosolve
        cmp     byte [_maze + di], ENDPOS
        je      .out
.next:  inc     cl
        cmp     cl, 6
        jb      .try
        inc     byte [_maze + di]
.back:  mov     al, ch
        xor     al, 2
        call    autoadv
.out:   pop     cx
        ret
