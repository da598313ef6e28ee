; Nothing: its time is the emulator's start and exit.
%define PASSES 1
%include "kernel.inc"

begin
code
        ret
