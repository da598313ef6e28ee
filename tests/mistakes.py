"""One-mistake edits of solutions/bumping.asm: the routine that it costs, the edit, and words of the message."""

import re

from helpers import TESTS

CORRECT = re.sub(r" +", " ", (TESTS / "solutions/bumping.asm").read_text())

MISTAKES = {
    "adv_keeps_no_bx": ("Adv", "pop bx ; Adv's", "add sp, 2", "changed BX"),
    "adv_changes_cx": ("Adv", "mov bh, 0", "mov bh, 0\n mov cx, 7", "changed CX from"),
    "adv_changes_al": ("Adv", "mov bh, 0", "mov bh, 0\n add al, al", "changed AL"),
    "adv_changes_es": ("Adv", "mov bh, 0", "mov bh, 0\n push ds\n pop es", "changed ES"),
    "adv_trusts_bh": ("Adv", "mov bh, 0", "", "_POS should be"),
    "adv_indexes_words_as_bytes": ("Adv", "shl bx, 1", "", "_POS should be"),
    "adv_trusts_si": ("Adv", "mov si, [_POS]", "", "wrong SI"),
    "adv_walks_through_walls": ("Adv", "je .blocked", "", "moved into a wall"),
    "adv_forgets_pos": ("Adv", "mov [_POS], di", "", "did not store the new position in _POS"),
    "adv_refuses_the_exit": (
        "Adv",
        "je .blocked",
        "je .blocked\n cmp byte [_MAZE+di], ENDPOS\n je .blocked",
        "onto ENDPOS",
    ),
    "adv_compares_a_word": ("Adv", "cmp byte [_MAZE + di], WALL", "cmp word [_MAZE + di], WALL", "into a wall"),
    "adv_leaves_ah": ("Adv", "mov ah, 0", "", "wrong AH"),
    "adv_hides_a_block": ("Adv", "mov ah, 1", "mov ah, 0", "expected 1 after a move that a wall blocked"),
    "adv_returns_the_wall": ("Adv", "mov di, si ; stay", "", "wrong DI"),
    "adv_loses_si": ("Adv", "mov ah, 0", "mov ah, 0\n mov si, di", "wrong SI"),
    "adv_forgets_a_pop": ("Adv", "pop bx ; Adv's", "", "stack is unbalanced"),
    "adv_pops_on_return": ("Adv", "ret ; from Adv", "ret 2", "unbalanced stack"),
    "adv_sets_df": ("Adv", "mov bh, 0", "mov bh, 0\n std", "direction flag"),
    "adv_disables_interrupts": ("Adv", "mov bh, 0", "mov bh, 0\n cli", "interrupt flag"),
    "adv_marks_the_maze": ("Adv", "mov ah, 0", "mov ah, 0\n mov byte [_MAZE+si], FINPOS", "not its to change: _MAZE+"),
    "adv_changes_the_rate": ("Adv", "mov ah, 0", "mov ah, 0\n inc byte [mazedelay]", "mazedelay changed"),
    "adv_divides_by_zero": ("Adv", "mov bh, 0", "mov bh, 0\n div bh", "divide error"),
    "adv_spins": ("Adv", "mov bh, 0", "jmp $", "never ends"),
    "adv_exits": ("Adv", "mov bh, 0", "call dosxit", "ended the program"),
    "autoadv_never_draws": ("AutoAdv", "call UpdateScreen", "", "did not draw"),
    "autoadv_draws_too_soon": (
        "AutoAdv",
        "call Delay",
        "call UpdateScreen\n call Delay",
        "UpdateScreen with the wrong DI",
    ),
    "autoadv_leaves_a_trail": ("AutoAdv", "call UpdateScreen", "mov si, di\n call UpdateScreen", "wrong SI"),
    "autoadv_never_delays": ("AutoAdv", "call Delay", "", "did not call Delay"),
    "autoadv_passes_the_exit": ("AutoAdv", "jne .stop", "ja .stop", "did not stop at the exit"),
    "autoadv_passes_marks": ("AutoAdv", "jne .stop", "jb .stop\n cmp cl, DECPOS\n je .stop", "POS junction"),
    "autoadv_stops_at_walls": ("AutoAdv", " je .beat", " je .beat\n jmp .stop", "stopped"),
    "autoadv_never_turns_left": ("AutoAdv", "add al, 2 ; left", "inc al", "turned back in mid-corridor"),
    "autoadv_never_turns_back": ("AutoAdv", "dec al ; back", "inc al", "stuck"),
    "autoadv_loses_the_heading": ("AutoAdv", "pop cx", "pop cx\n mov al, NORTH", "wrong AL"),
    "autoadv_always_draws_north": (
        "AutoAdv",
        "call UpdateScreen",
        "push ax\n mov al, NORTH\n call UpdateScreen\n pop ax",
        "UpdateScreen with the wrong AL",
    ),
    "autoadv_ends_turned_round": (
        "AutoAdv",
        "pop cx",
        "pop cx\n xor al, 2\n call UpdateScreen",
        "returned the wrong AL",
    ),
    "autoadv_keeps_no_bx": ("AutoAdv", "pop bx ; IsWall's", "pop bx\n mov bx, 80", "to 0x0050"),
    "autoadv_waits_for_a_key": ("AutoAdv", "call Delay", "call kbdin", "waits for a key"),
    "autosolve_never_marks": ("AutoSolve", "mov byte [_MAZE + di], VISPOS", "", "must be marked"),
    "autosolve_never_finishes": ("AutoSolve", "mov byte [_MAZE + di], FINPOS", "", "FINPOS"),
    "autosolve_finishes_too_soon": ("AutoSolve", "di], VISPOS", "di], FINPOS", "as finished"),
    "autosolve_walls_up": ("AutoSolve", "di], FINPOS", "di], HALL", "wrong value in _MAZE"),
    "autosolve_never_goes_left": ("AutoSolve", "cmp dh, 7", "cmp dh, 3", "did not reach the exit"),
    "autosolve_leaves_the_exit": ("AutoSolve", "je .return ; found below", "", "did not stop at the exit"),
    "autosolve_ends_facing_north": (
        "AutoSolve",
        "pop bp\n pop dx",
        "pop bp\n pop dx\n mov si, di\n mov al, NORTH\n call UpdateScreen",
        "returned the wrong AL",
    ),
    "autosolve_goes_only_255_deep": (
        "AutoSolve",
        "call AutoAdv ; explore",
        "cmp sp, 0C000h - 255 * 6\n jb .return\n call AutoAdv",
        "gave up",
    ),
    "autosolve_teleports": ("AutoSolve", "call AutoAdv ; go back", "mov di, bp\n mov [_POS], di", "jump"),
    "autosolve_swaps_pops": ("AutoSolve", "pop bp\n pop dx", "pop dx\n pop bp", "changed DX"),
    "autosolve_reexplores": ("AutoSolve", "cmp di, bp\n je .return\n jmp .retreat", "", "again and again"),
    "autosolve_recurses_for_ever": ("AutoSolve", "call AutoAdv ; explore", "call AutoSolve", "stack overflow"),
}


def source_of(name):
    _, old, new, _ = MISTAKES[name]
    assert CORRECT.count(old) == 1, name
    return CORRECT.replace(old, new)
