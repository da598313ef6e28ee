%include "maze.def"

; ==== The key loop ===========================================================

segment code

; _MazeManual: obey the keyboard until q is pressed.
;   Throughout, BL is the heading, and DI the mouse's position.
_MazeManual:
        pusha
        push    es
        mov     bl, NORTH
        mov     di, [_POS]
        mov     si, di

.next_key:
        call    kbdin                   ; the 0 before an arrow matches nothing
        cmp     al, 'q'
        je      .quit
        cmp     al, 'Q'
        je      .quit

        mov     bp, .keys
.search:
        cmp     al, [cs:bp]
        je      .found
        add     bp, 3                   ; a byte for the key, a word for its handler
        cmp     bp, .keys_end
        jb      .search
        jmp     .next_key
.found:
        mov     al, bl                  ; every handler gets the heading in AL too
        call    [cs:bp + 1]
        jmp     .next_key

.quit:
        pop     es
        popa
        ret

; The handlers. They may change AX, BL, SI, DI and ES.

.forward:
        cmp     byte [mazemode], MODEAUTOADV
        je      .walk
        ja      .solve
.step:
        call    Adv
        call    UpdateScreen
        cmp     byte [mazemode], MODEMAN
        je      .moved
        cmp     ah, 0                   ; turbo runs on until it meets a wall,
        jne     .moved
        cmp     byte [_MAZE + di], HALL ; a junction or the exit
        jne     .moved
        call    Delay
        jmp     .step
.walk:
        call    AutoAdv
        jmp     .moved
.solve:
        call    AutoSolve
.moved:
        mov     bl, al
        ret

.backward:
        xor     al, 2                   ; the opposite heading
        call    Adv
        mov     al, bl                  ; the mouse backs up without turning
        call    UpdateScreen
        ret

.left:
        dec     bl
        jmp     .redraw

.right:
        inc     bl
        jmp     .redraw

.mark:
        mov     di, [_POS]
        cmp     byte [_MAZE + di], DECPOS
        jae     .junction
        ret
.junction:
        inc     byte [_MAZE + di]       ; DECPOS, VISPOS, FINPOS, and round again
        cmp     byte [_MAZE + di], FINPOS
        jbe     .redraw
        mov     byte [_MAZE + di], DECPOS
        jmp     .redraw

.graphics:
        GMODE
        mov     byte [VidMode], GRMODE

.redraw:
        and     bl, 3
        mov     al, bl
        mov     di, [_POS]
        mov     si, di
        call    UpdateScreen
        ret

.text:
        TMODE
        mov     byte [VidMode], TEXTMODE
        call    ShowMaze
        call    ShowMode
        ret

.mode:
        call    kbdin
        sub     al, '0'
        cmp     al, MODEAUTOSOLVE       ; unsigned, so keys below '0' fail too
        ja      .no_mode
        mov     [mazemode], al
        call    ShowMode
.no_mode:
        ret

.slower:
        inc     byte [mazedelay]
        call    ShowMode
        ret

.faster:
        dec     byte [mazedelay]
        call    ShowMode
        ret

%macro on_key 2                         ; a key, and its handler
        db      %1
        dw      %2
%endmacro

.keys:
        on_key  FORWARDKEY, .forward
        on_key  BACKWARDKEY, .backward
        on_key  LEFTKEY, .left
        on_key  RIGHTKEY, .right
        on_key  'v', .mark
        on_key  'g', .graphics
        on_key  't', .text
        on_key  'm', .mode
        on_key  '+', .slower
        on_key  '-', .faster
.keys_end:
