; The sieve of Eratosthenes, in bytes.
%define PASSES 200
%include "kernel.inc"

begin
code
        mov     si, 30000
.clear: mov     byte [es:si], 1
        dec     si
        jnz     .clear
        mov     si, 2
.try:   cmp     byte [es:si], 0
        je      .skip
        inc     bp
        mov     di, si
.cross: add     di, si
        cmp     di, 30000
        ja      .skip
        mov     byte [es:di], 0
        jmp     .cross
.skip:  inc     si
        cmp     si, 30000
        jbe     .try
        ret
