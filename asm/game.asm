; The mouse maze.
;
; Every routine keeps each register that is not one of its outputs, and
; returns with the direction flag clear. DS is always CS.

        bits    16

%include "maze.def"

extern  kbdin, dosxit, ShowLibUse

segment code

; ---- Variables --------------------------------------------------------------
; Mousetrap fills _POS and _MAZE before the program starts. _MAZE does not come
; first, because at offset 0 a mistaken [di] would work as well as [_MAZE + di].

_POS:           dw      0               ; where the mouse is
_MAZE:          times MAZESIZE db WALL
Movement:       dw      -80, 1, 80, -1  ; what a step adds to a position, by heading
mazemode:       db      MODEMAN
mazedelay:      db      16              ; the rate: Delay waits 2 ms for each unit
VidMode:        db      TEXTMODE
View3d:         times 10 db HALL        ; the cells ahead of the mouse, by depth
Side3d:         times 10 db 0           ; and the walls beside them

%include "model/mp4.asm"
%include "model/mp3.asm"
%include "model/mp5.asm"
%include "support.asm"
%include "keyloop.asm"
%include "start.asm"
