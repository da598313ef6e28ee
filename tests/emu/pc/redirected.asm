; Opens files as handles 0 and 1, and copies from one to the other through each character function.
org 100h
    mov ah, 3Eh
    xor bx, bx
    int 21h
    mov ax, 3D00h
    mov dx, input
    int 21h
    mov ah, 3Eh
    mov bx, 1
    int 21h
    mov ah, 3Ch
    xor cx, cx
    mov dx, output
    int 21h
    %macro copy 1
    mov ah, %1
    mov dl, 0FFh
    int 21h
    mov dl, al
    mov ah, 2
    int 21h
    %endmacro
    copy 0Bh
    copy 1
    copy 6
    copy 7
    copy 8
    %rep 2
    mov ah, 0Ah
    mov dx, line
    int 21h
    %endrep
    copy 8
    mov ah, 9
    mov dx, line + 1
    int 21h
    mov ah, 6
    mov dl, '!'
    int 21h
    ret
input db "in.txt", 0
output db "out.txt", 0
line db 5, "......$"
