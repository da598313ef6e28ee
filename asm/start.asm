%include "maze.def"

; ==== The main program =======================================================

segment stkseg stack
        resb    8192
stacktop:

segment code

..start:
        mov     ax, cs
        mov     ds, ax
        mov     ax, stkseg
        mov     ss, ax
        mov     sp, stacktop

        TMODE
        call    ShowMaze
        call    ShowMode
        call    _MazeManual

        call    ShowLibUse
        mov     al, 0                   ; the exit code
        call    dosxit
