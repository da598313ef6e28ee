"""Runs the cases of `lab.program`, as one fixed scenario: give the input, run, and judge what is shown."""

from emu.check.rules import Level
from emu.findings import Fault
from emu.pc.dos.console import PipedInput
from emu.pc.keys import Stroke, key_for
from emu.pc.machine import Stop
from emu.run.runner import Session
from emu.toolchain.program import Program
from emu.x86.decode import INT
from libmp.assignment.cases import Case, CaseId
from libmp.assignment.definition import Assignment
from libmp.assignment.judges import mistake
from libmp.assignment.output_task import OutputTask
from libmp.assignment.pc import Pc
from libmp.assignment.pc_values import Unmet
from libmp.assignment.tasks import ProgramTask
from libmp.grading.harness import UNTIMED_CLOCK_READING
from libmp.grading.output.answer_key import answer_key, given_text
from libmp.grading.output.matcher import RIGHT, WRONG, Match, doubtful, match_output
from libmp.grading.output.mismatch import describe_mismatch, diff
from libmp.grading.output.transcript import Transcript, plain_text
from libmp.grading.scenario_harness import ScenarioHarness

_WORK_PER_CHARACTER = 1000  # of a long answer
_KEYBOARD_BIOS, _DOS, _READ_HANDLE = 0x16, 0x21, 0x3F


def harness_for(program: Program, assignment: Assignment, task: ProgramTask) -> ScenarioHarness:
    """Return the harness for either kind of task on a whole program."""
    return (ProgramHarness if isinstance(task, OutputTask) else ScenarioHarness)(program, assignment, task)


class ProgramHarness(ScenarioHarness):
    """Runs the cases of a task on what a program prints."""

    task: OutputTask

    def __init__(self, program: Program, assignment: Assignment, task: ProgramTask) -> None:
        super().__init__(program, assignment, task)
        self._image = program.image.decode("cp437")
        self._typed: set[CaseId] = set()  # the cases that count with their input typed, and not piped

    def _equip(self) -> None:
        self.machine.clock.reading_time = UNTIMED_CLOCK_READING
        self._transcript = self.machine.plug(Transcript(self.machine))
        self.machine.before_interrupt.subscribe(self._on_interrupt)

    def _on_interrupt(self, number: int) -> None:
        self._has_read_handle |= number == _DOS and self.machine.regs.ah == _READ_HANDLE

    def prepare(self, case_id: CaseId) -> None:
        """Prepare a case with its input, which is piped unless the case is known to need it typed."""
        super().prepare(case_id)
        machine, typed = self.machine, self.case.inputs.get("stdin", b"")
        self._has_read_handle, pieces = False, iter([typed])
        is_piped = case_id not in self._typed
        machine.console.stdin = PipedInput(lambda: next(pieces, b"")) if is_piped else None
        if not is_piped and "stdin" in self.case.inputs and not typed.endswith((b"\n", b"\r")):
            typed += b"\n"  # a keyboard's input has no end, so the last line needs its Enter
        asks_the_bios = bytes([INT, _KEYBOARD_BIOS]) in self._program.image  # which knows nothing of standard input
        if asks_the_bios or not is_piped:
            keys = map(key_for, typed.replace(b"\r\n", b"\n").decode("cp437"))
            machine.scripted_input.add(tuple(Stroke(key) for key in keys if key))

    def _drive(self, pc: Pc) -> None:
        """Run the program until it has ended or answered, and fail the case unless its output is right."""
        pc.run()
        while pc.status != "exited" and not self.machine.waits_for_key and self._match()[0] == WRONG:
            pc.run()  # it polls the keyboard, but may still be at work
        if fault := self.fault_in(Stop.EXITED if pc.status == "exited" else Stop.WAITING):
            raise Unmet(fault)

    def run(self) -> Fault | None:
        """Run the case with its input piped and, if that fails, typed, since a program may be meant for either."""
        fault = super().run()
        if not fault or self.case_id in self._typed or not self._may_follow_from_the_pipe(fault):
            return fault
        if not self.tick_limit:
            self.runaways.add(self.name)
        self._typed.add(self.case_id)
        self.prepare(self.case_id)
        typed_fault = super().run()
        # Only a read of a handle can tell that a pipe has ended. Any other program is meant for a keyboard.
        if not typed_fault or (typed_fault.message != fault.message and not self._has_read_handle):
            return typed_fault
        self._typed.remove(self.case_id)
        return fault

    def _may_follow_from_the_pipe(self, fault: Fault) -> bool:
        """Return whether a case might have passed if its input had been typed."""
        if fault.used_up_budget:  # which takes long, so only if it may be looking for more input
            return self._has_read_handle or self.machine.scripted_input.polls > 0
        return self._has_read_handle or self._transcript.has_read or self.machine.waits_for_key

    def open_session(self, case_id: CaseId, checks: Level) -> Session:
        """Return the case at its first instruction, with its input given in the way that counts for the grade."""
        self.prepare(case_id)
        self.run()
        self.prepare(case_id)
        return Session(self, checks)

    def _match(self) -> tuple[Match, str]:
        """Return the best verdict on anything that the program has shown so far, and the text that earns it."""
        transcript, answer = self._transcript, plain_text(self.case.expected)
        printed = plain_text(transcript.printed())
        if self.task.is_exact:
            shown = printed or transcript.screen_text()
            return RIGHT if shown.rstrip("\n") == answer.rstrip("\n") else WRONG, shown
        key, given = answer_key(self.task, self.case_id.seed), given_text(self.case)
        best, best_text = WRONG, ""
        follows_input = bool(self.case.inputs.get("stdin")) and transcript.has_read and not key.has_heading
        readings = transcript.readings(may_come_in_parts=key.is_text or len(key.pieces(answer)) > 1)
        for text, has_input, is_moved in dict.fromkeys(readings):
            match = match_output(text, answer, given, key, self._image)
            if match.is_right and has_input and follows_input:
                match = doubtful("what looks like its answer may be only a prompt or an echo")
            elif match.is_right and is_moved:
                match = doubtful("it is drawn away from the left edge, which may be a wrong indent")
            if match.is_right:
                return match, text
            if match.doubt and not best.doubt:
                best, best_text = match, text
        return best, best_text or transcript.after_last_read()

    @property
    def is_waiting(self) -> bool:
        """Whether the program is blocked on a key, or polls for one after giving its answer."""
        return self.machine.waits_for_key or (self.machine.scripted_input.in_input_loop and self._match()[0] != WRONG)

    def fault_in(self, outcome: Stop) -> Fault | None:
        """Judge what the program has shown. After its answer it may wait for a key, to keep its window open."""
        match, shown = self._match()
        if match.is_right:
            return None
        answer = plain_text(self.case.expected)
        detail, lines = describe_mismatch(shown, answer), diff(shown, answer)
        if match.doubt:
            doubt = f"{self.name} may be right, but does not print its answer as the assignment does."
            summary = "printed output that a person must judge"
            return mistake(summary, f"{detail}; {match.doubt}", diff=lines, doubt=doubt)
        if outcome is Stop.WAITING and not self._transcript.has_printed_since_reading:
            return self.placed(mistake("waits for more input than there is", "its answer is not complete", diff=lines))
        return mistake("printed the wrong output", detail, diff=lines)

    @property
    def _is_waited_out(self) -> bool:
        return False  # its delays may take any time

    @property
    def work_budget(self) -> int:
        return max(super().work_budget, _WORK_PER_CHARACTER * len(self.case.expected))

    @property
    def has_flooded(self) -> bool:
        longest_echo = sum(map(len, self.case.inputs.values()))
        return self._transcript.length > self.usual_printing() + 4 * (len(self.case.expected) + longest_echo)

    def describe(self, case: Case) -> tuple[str, str]:
        lead = "this output, exactly" if self.task.is_exact else "this answer"
        return self.task.describe_inputs(case), f"{lead}: {plain_text(case.expected)}".rstrip()

    @property
    def is_over(self) -> bool:
        return self.machine.process.exit_code is not None or (self.is_waiting and self.machine.scripted_input.finished)
