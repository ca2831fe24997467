"""Wide decimals and JSON, where DuckDB's rules differ from ours, against Python's own."""

import json
import operator
from decimal import ROUND_HALF_UP, Decimal, localcontext
from random import Random

from differential.compare import ask_millrace
from differential.tables import quoted

OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "%": operator.mod}


def test_decimals_of_38_digits_are_exact_or_refused():
    random = Random(1)

    def number():
        digits = random.choice([1, 5, 18, 19, 20, 37, 38])
        return Decimal(f"{random.choice('+-')}{random.randrange(1, 10**digits)}e-{random.choice([0, 2, 9, 19])}")

    def scale_of(value):
        return -value.as_tuple().exponent

    cases = [(number(), random.choice("+-*///%"), number()) for _ in range(600)]
    queries = [
        f"SELECT CAST('{a}' AS DECIMAL(38, {scale_of(a)})) {symbol} CAST('{b}' AS DECIMAL(38, {scale_of(b)}))"
        for a, symbol, b in cases
    ]
    answered = 0
    with localcontext(prec=200, rounding=ROUND_HALF_UP):
        for (a, symbol, b), answer in zip(cases, ask_millrace([], queries, ["1"]), strict=True):
            scales = {"*": scale_of(a) + scale_of(b), "/": max(scale_of(a), 6)}
            scale = scales.get(symbol, max(scale_of(a), scale_of(b)))
            expected = OPERATORS[symbol](a, b).quantize(Decimal(1).scaleb(-scale))
            # The operands of a sum or a remainder must fit at its scale too.
            if max(map(abs, [expected] if symbol in "*/" else [expected, a, b])).scaleb(scale) < 10**38:
                assert answer == [[expected]], (a, symbol, b)
                answered += 1
            else:
                assert "overflow" in answer, (a, symbol, b)
    assert 300 < answered < 550


def test_damaged_json_is_told_from_sound():
    random = Random(1)
    sound = ['{"a": [1, -2.5e3, {"b": null}], "c": "x\\n", "d": {}}', '[[true], [], "]", false]', "10"]

    def damaged():
        text = random.choice(sound)
        for _ in range(random.randint(1, 3)):
            at = random.randrange(len(text) + 1)
            text = text[:at] + random.choice(["", *'[]{},:" 0.-\\']) + text[at + random.choice([0, 1, 1, 3, 99]) :]
        return text

    def parsed(text):
        try:
            return True, json.loads(text)
        except ValueError:
            return False, None

    texts = [damaged() for _ in range(5000)]
    rows = ", ".join(f"({i}, {literal})" for i, literal in enumerate(quoted(*texts)))
    query = f"SELECT t IS JSON, JSON_QUERY(t, '$') FROM (VALUES {rows}) AS v(i, t) ORDER BY i"
    (answer,) = ask_millrace([], [query], ["1"])
    for text, (is_json, compact) in zip(texts, answer, strict=True):
        is_sound, value = parsed(text)
        # A number beyond DOUBLE is refused.
        assert is_json == (is_sound and "inf" not in repr(value)), text
        assert compact is None or json.loads(compact) == value, text
    assert sum(is_json for is_json, _ in answer) > 300
