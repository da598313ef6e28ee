"""Stand-ins for `grade` that go wrong in a worker. They are here so that a spawned worker can import them."""

import faulthandler
import os

from libmp.grading import grader, workers
from libmp.grading.routine_harness import RoutineHarness


def _abort():
    faulthandler.disable()
    os.abort()


def grade_with_trouble(submission, settings):
    """The submission's name says what goes wrong."""
    trouble, _, where = submission.name.partition(" in ")
    first_try = submission.path.with_suffix(".tried")
    real_run = RoutineHarness.run

    def run(self, history=None):
        if self.routine.name == where:
            if trouble == "aborts" or (trouble == "aborts once" and not first_try.exists()):
                first_try.touch()
                _abort()
            if trouble == "is ended":
                os._exit(1)
            if trouble == "raises":
                raise KeyError("ours")
            if trouble == "stalls":
                workers.CPU_LIMIT = 0
                while True:
                    pass
        return real_run(self, history)

    if submission.name == "aborts outside its code":
        _abort()
    RoutineHarness.run = run
    return grader.grade(submission, settings)
