"""What counts as the right output of a whole program."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from libmp.grading.output.answer_key import AnswerKey
from libmp.grading.output.matcher import match_output
from libmp.grading.output.mismatch import diff

# Each has the strings of the instructor's function, and then cases. The first case is the one that is tried.
LABS = {
    "sum": (["Sum: "], ("2\n3\n", "Sum: 5"), ("1\n8\n", "Sum: 9")),
    "count": ([" "], ("3\n", "3 2 1"), ("1\n", "1")),
    "prime": (["prime", "not prime"], ("7\n", "prime"), ("9\n", "not prime")),
    "composite": (["prime", "not prime"], ("9\n", "not prime"), ("7\n", "prime")),
    "parity": (["even", "odd"], ("4\n", "even"), ("7\n", "odd")),
    "extremes": ([], ("4 9 3\n", "9 3"), ("1 2\n", "2 1")),
    "largest": ([], ("4\n9\n3\n", "9"), ("1\n2\n0\n", "2")),
    "sort": ([], ("3\n5 1 4\n", "1 4 5"), ("2\n7 6\n", "6 7")),
    "bits": ([], ("7\n", "3"), ("8\n", "1")),
    "column": ([], ("3\n", "1\n4\n9"), ("1\n", "1")),
    "hex": ([], ("26\n", "1A"), ("255\n", "FF")),
    "capitals": ([], ("hi there\n", "HI THERE"), ("ok\n", "OK")),
    "replace": ([], ("a b c\n _", "a_b_c"), ("a-b--c\n- ", "a b  c")),
    "spaces": ([], ("a-b--c\n- ", "a b  c"), ("a b c\n _", "a_b_c")),
    "trim": ([], ("   ab\n", "ab"), ("c\n", "c")),
    "letters": ([], ("hi, you.\n", "hiyou"), ("a b\n", "ab")),
    "greet": (["Hello, ", "!"], ("Ada\n", "Hello, Ada!"), ("Bo\n", "Hello, Bo!")),
    "two": ([], ("abc\n", "cba\n3"), ("xy\n", "yx\n2")),
    "stars": (["*"], ("3\n", "*\n**\n***"), ("1\n", "*")),
    "pyramid": (["*", " "], ("2\n", " *\n***"), ("1\n", "*")),
    "floyd": ([], ("2\n", "1\n2 3"), ("1\n", "1")),
    "compare": (["<", "=", ">"], ("1 2\n", "<"), ("2 2\n", "="), ("3 2\n", ">")),
    "fizz": (["Fizz"], ("4\n", "1 2 Fizz 4"), ("6\n", "1 2 Fizz 4 5 Fizz")),
    "below": ([], ("3\n", "2 1 0"), ("1\n", "0")),
    "grade": (["A", "B"], ("75\n", "B"), ("95\n", "A")),
    "table": ([" x ", " = "], ("3\n", "3 x 1 = 3\n3 x 2 = 6"), ("1\n", "1 x 1 = 1\n1 x 2 = 2")),
    "leap": (["leap year", "not a leap year"], ("2000\n", "leap year"), ("1900\n", "not a leap year")),
    "common": (["leap year", "not a leap year"], ("1900\n", "not a leap year"), ("2000\n", "leap year")),
    "kinds": (["Letters: ", "Digits: "], ("ab7\n", "Letters: 2\nDigits: 1"), ("a\n", "Letters: 1\nDigits: 0")),
    "negate": ([], ("5\n", "-5"), ("-2\n", "2")),
    "sign": (["negative", "zero"], ("-4\n", "negative"), ("0\n", "zero")),
    "digits": ([], ("52\n", "7"), ("41\n", "5")),
    "capital": ([], ("a", "A"), ("z", "Z")),
    "primes": ([], ("1\n", ""), ("5\n", "2 3 5")),
}

# Text in braces is a string that the program holds.
RIGHT = {
    "sum": ["Sum:5", "{The sum is }5.", "{Sum of }2{ and }3{ is }5", "{SUM = }5\n{Done.}", "{Sum of 2 numbers: }5"],
    "count": ["3, 2, 1", "3\n2\n1\n", "{From }3: 3 2 1", "3\n3 2 1", "3 2 1\n{Enter n (1-99): }", "-----\n3 2 1 {Go!}"],
    "prime": ["Prime", "prime.", "7{ is a PRIME number}", "{prime}{Press any key}", "{Prime or not? }prime"],
    "composite": ["Not prime", "9{ is not a prime}", "{Result: }NOT PRIME!", "{It isn't prime}", "{Non-prime}"],
    "leap": ["2000{ is a leap year.}"],
    "common": ["{Not leap year}", "{It is not a leap year}"],
    "kinds": ["{Letters: }2{, digits: }1"],
    "negate": ["{The result is}-5", "{Result:-}-5", "{Result: -}5"],
    "parity": ["{Even or odd: }Even", "{It is an even number}", "{Even}\n{That was the odd/even test}"],
    "extremes": [
        "{Max: }9\n{Min: }3",
        "{Of }4 9 3{, the largest is }9{ and the least is }3",
        "{a = }9, {b = }3",
        "a=9 b=3",
    ],
    "sort": ["{Before: }5 1 4\n{After: }1 4 5", "[1, 4, 5]"],
    "bits": [
        "{Number of 1 bits: }3",
        "{Base 2 has }3{ ones. Press 0 to quit}",
        "3{ ones in base 2}\n{End of lab 4}",
    ],
    "column": ["1\n\n4\n\n9", "{Next: }1 {Next: }4 {Next: }9"],
    "hex": ["1a", "0x1A", "{In hex: }1Ah"],
    "capitals": ["{Result: }HI THERE  \n{Done.}", "{Was: }hi there\n{Now: }HI THERE", "HI THERE{Press a key}"],
    "replace": ["{New:}a_b_c", "{Old: }a b c\n{New: }a_b_c"],
    "trim": ["{Trimmed: }ab"],
    "greet": ["{hello }Ada!"],
    "two": ["{Reversed: }cba\n{Length: }3", "{Reversed: }cba{, length }3"],
    "stars": ["\n*\n**\n***\n", "{Triangle:}\n* \n** \n*** \n{Done}"],
    "pyramid": [" * \n***\n"],
    "floyd": ["1\t\n2\t3\t\n"],
    "compare": ["{Result: }<"],
    "fizz": ["1\n2\nfizz\n4"],
    "primes": ["", "{None}"],
    "below": ["3\n2 1 0", "{Below }3\n2\n1\n0"],
    "grade": ["{You got a }B"],
}
WRONG = {
    "sum": ["Sum: 15", "Sum: -5", "Sum: 0.5", "{Total: }6", "", "{Sum: 0 }5", "Sum: 5 5", "Sum: 5\x01\x02"],
    "count": ["4 3 2 1", "3 2 1 0", "321", "3 2", "1 2 3", "3 2 2 1", "#3 2 1", "{Count: 7 }3 2 1", "3 2 1\n3 2 1"],
    "prime": ["{not prime}", "{prime not prime}", "#{prime}", "7{ is not prime}", "{not prime. Again?}", "primes"],
    "composite": ["{prime}", "{Prime or not? }prime"],
    "leap": ["{It is not a leap year}", "{It isn't a leap year}"],
    "common": ["{It is a leap year}"],
    "bits": ["{Ones: -}3", "{Ones: }3{ and }4"],
    "parity": ["{It is odd}", "{Even or odd: }Odd", ""],
    "extremes": ["4 9 3", "{Sum: }16 {Max: }9 {Min: }3"],
    "largest": ["4\n9\n3", "9\n3"],
    "sort": ["5 1 4", "1 4 5 5"],
    "hex": ["A1", "1B"],
    "capitals": ["hi there", "Hi There", "HITHERE", "HI  THERE", "HI\nTHERE", "HI THEREx", "HI THERE\nHI THERE"],
    "replace": ["{New: }#a_b_c", "a_b c", "x a_b_c"],
    "spaces": ["a\nb\n\nc", "a b c"],
    "trim": ["   ab", "{Trimmed: }   ab"],
    "letters": ["hiyou.", "hi,you"],
    "greet": ["{Hello, }ADA!"],
    "stars": [
        "******",
        "* ** ***",
        "***\n**\n*",
        "*\n**\n***\n****",
        "*\n*\n**\n***",
        " *\n **\n ***",
        "*\n* *\n* * *",
    ],
    "pyramid": ["*\n***", "  *\n ***"],
    "floyd": ["1 2 3", "1\n2\n3"],
    "compare": [">", "<=", ""],
    "fizz": ["1 2 3 Fizz 4"],
    "primes": ["2"],
    "grade": ["{You got an }A"],
}
DOUBTFUL = {
    "sum": ["Sum: 05", "Sum: - 5", "{Total: }5", "5"],
    "parity": ["{not even}", "{It isn't even}", "{The number is even: }4", "{even or odd}", "{even}\n{odd}", "{Evn}"],
    "sign": ["{Negative (less than zero)}", "{Numarul este negativ}"],
    "digits": ["{The sum of }5{ and }2{ is }7"],
    "capital": ["{ENTER A LETTER: }"],
    "extremes": ["{Min: }3\n{Max: }9"],
    "fizz": ["1 2 Fizz Fizz 4"],
    "grade": ["A\nB"],
    "prime": ["{Prime? }"],
    "composite": ["{Composite}"],
    "kinds": ["{Digits: }1\n{Letters: }2", "{Letters: }1\n{Digits: }2"],
    "largest": ["{Min: }3 {Max: }9", "{Max: }9 {Min: }3"],
    "bits": ["{Maybe 2 or 3 or 4 ones}", "{Ones:-}3", "{Ones:}-3"],
    "table": ["3 * 1 = 3\n3 * 2 = 6"],
    "count": ["3 3 2 1", "3 -> 2 -> 1"],
    "column": ["1 4 9"],
    "below": ["3\n2\n1\n0", "3; 2; 1; 0", "{n = }3\nn = 2\nn = 1\nn = 0", "2\n1\n0\n3"],
    "hex": ["001A"],
    "replace": ["_a_b_c"],
    "capitals": ['"HI THERE"'],
    "stars": ["*\n\n**\n\n***"],
}


def verdict(lab, marked):
    literals, *cases = LABS[lab]
    image = "$".join(part.partition("}")[0] for part in marked.split("{")[1:])
    output = marked.replace("{", "").replace("}", "")
    match = match_output(output, cases[0][1], cases[0][0], AnswerKey(cases, literals), image)
    return "right" if match.is_right else "doubtful" if match.doubt else "wrong"


@pytest.mark.parametrize(("wanted", "outputs"), [("right", RIGHT), ("wrong", WRONG), ("doubtful", DOUBTFUL)])
def test_verdicts(wanted, outputs):
    found = {(lab, output): verdict(lab, output) for lab in outputs for output in outputs[lab]}
    assert {case: one for case, one in found.items() if one != wanted} == {}


TEXT = st.text("ab Z019-*.\n", max_size=20)


@settings(derandomize=True)
@given(TEXT, TEXT, TEXT)
def test_any_answer_is_right_between_messages_and_any_output_can_be_compared(given_text, answer, other):
    key = AnswerKey([(given_text, answer)], [])
    assert match_output(f"Result\n{answer}\nBye", answer, given_text, key, "Result$Bye$").is_right
    match_output(other, answer, given_text, key, "")
    assert all(line[:2] in ("  ", "- ", "+ ") for line in diff(other, answer))
