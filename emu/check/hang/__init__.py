"""Proves that a loop never ends, so that nobody need wait for the time limit. Where it is unsure, it says nothing.

detector       decides when to try
proof          the argument itself: read this first
speculation    runs the CPU ahead with no input, and undoes that
cycles         finds that the registers and memory have come back to an earlier state
verdict        decides whether an endless loop is a mistake, and words the fault
exits          finds the tests that could have ended the loop
tested_values  names what such a test looks at
"""
