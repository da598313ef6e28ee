"""The grader: cases, the checks that judge them, and reports."""
