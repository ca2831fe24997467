"""The expressions that queries are made of.

A form is its result's kind, its text, and where the dialects differ DuckDB's text for the same meaning. In the first
text <kind> stands for an argument, and in the second {0} for the first of them. T is any one kind, `num` is any that
sums exactly, and CHOICES has the rest. A result of kind `approx` may be rounded differently, so it is only ever output.
"""

import re
from collections import defaultdict
from dataclasses import dataclass

from differential.tables import quoted

CHOICES = {
    "cmp": ["=", "=", "<>", "<", "<=", ">", ">="],
    "not": ["", "NOT "],
    "sign": ["+", "-"],
    "small": ["0", "1", "2", "3", "5"],
    "positive": ["1", "2", "3", "7"],
    "places": ["-1", "0", "1", "2"],
    "like": quoted("%", "", "a%", "%b", "%a%", "_", "a_", "_b%", "%a_a%", "%b%b%c", "%_", "__%__", "É%", "%本_", "a%a"),
    "regex": quoted("a", "^a", "b$", "(a)(b+)", "[a-c]+", "(.)(.)", "(a|b)(,|c)", "[0-9]+", "^(.*)/(.*)$", "[^a]"),
    "groups": quoted("(a)(b*)", "(.)(.)", "([a-z]+)([^a-z])", "^(.*)/(.*)$"),
    "mark": quoted("a", "b", ",", "/", "ab", " ", "本"),
    "field": [
        "YEAR",
        "QUARTER",
        "MONTH",
        "WEEK",
        "DAY",
        "DOY",
        "ISODOW",
        "ISOYEAR",
        "DECADE",
        "CENTURY",
        "HOUR",
        "MINUTE",
        "SECOND",
        "MILLISECOND",
    ],
    "unit": ["SECOND", "MINUTE", "HOUR", "DAY", "WEEK", "MONTH", "QUARTER", "YEAR"],
    "clock": ["SECOND", "MINUTE", "HOUR", "DAY"],
    "calendar": ["DAY", "MONTH", "YEAR"],
    "zone": quoted("UTC", "Europe/Paris", "America/New_York", "Asia/Kolkata", "Australia/Lord_Howe"),
    "path": quoted("$", "$.a", "$.b", "$.a.b", "$.a.b[2].c", "$[1]", "$.a[1]"),
    "distinct": ["", "", "DISTINCT "],
    "nulls": ["", "", " IGNORE NULLS"],
}

SCALARS = """
bool   (<T> <cmp> <T>)
bool   (<T> <cmp> <T>)
bool   (<num> <cmp> <num>)
bool   (<int> <cmp> <int>)
bool   (<int> <cmp> <big>)
bool   (<date> <cmp> <ts>)
bool   (<bool> AND <bool>)
bool   (<bool> OR <bool>)
bool   (<bool> AND <bool> OR <bool>)
bool   (NOT <bool>)
bool   (<T> IS <not>NULL)
bool   (<bool> IS <not>TRUE)
bool   (<bool> IS <not>FALSE)
bool   (<T> IS <not>DISTINCT FROM <T>)
bool   (<T> <not>BETWEEN <T> AND <T>)
bool   (<T> <not>IN (<T>, <T>, <T>))
bool   (<int> <not>IN (1, 2, 3, 5, -7, <int>))
bool   (<text> <not>IN ('a', '', 'abc', '日本語', 'abababababababab'))
bool   ((<int>, <text>) = (<int>, <text>))  ==>  ({0} = {2} AND {1} = {3})
bool   ((<int>, <int>) < (<int>, <int>))  ==>  ({0} < {2} OR {0} = {2} AND {1} < {3})
bool   (<text> <not>LIKE <like>)
bool   (<text> LIKE <text>)
bool   (<text> ILIKE <like>)
bool   (<text> LIKE '%!_%' ESCAPE '!')
bool   (<text> SIMILAR TO '(a|b)+_?%c')  ==>  regexp_full_match({0}, '(a|b)+.?.*c')
bool   REGEXP_LIKE(<text>, <regex>)  ==>  regexp_matches({0}, {1})
bool   STARTS_WITH(<text>, <text>)
bool   ENDS_WITH(<text>, <text>)
bool   CONTAINS(<text>, <text>)
bool   IS_NAN(<wild>)  ==>  isnan({0})
bool   CAST(<int> AS BOOLEAN)
bool   ARRAY_CONTAINS(<array>, <small>)
bool   JSON_EXISTS(<json>, <path>)
T      CASE WHEN <bool> THEN <T> ELSE <T> END
T      CASE WHEN <bool> THEN <T> WHEN <bool> THEN <T> END
T      CASE <int> WHEN <int> THEN <T> WHEN <small> THEN <T> ELSE <T> END
T      COALESCE(<T>, <T>)
T      COALESCE(<T>, <T>, <T>)
T      NULLIF(<T>, <T>)
T      IF(<bool>, <T>, <T>)
T      GREATEST(<T>, <T>)  ==>  CASE WHEN {0} >= {1} THEN {0} WHEN {0} < {1} THEN {1} END
T      LEAST(<T>, <T>)  ==>  CASE WHEN {0} <= {1} THEN {0} WHEN {0} > {1} THEN {1} END
int    (<int> <sign> <int>)  ==>  (({0})::BIGINT {1} {2})
int    (<int> <sign> <small>)  ==>  (({0})::BIGINT {1} {2})
int    (MOD(<int>, 100) * <int>)  ==>  (({0})::BIGINT % 100 * {1})
int    (<int> / NULLIF(<int>, 0))  ==>  (({0})::BIGINT // NULLIF({1}, 0)::BIGINT)
int    MOD(<int>, NULLIF(<int>, 0))
int    MOD(<big>, <positive>)
int    (- <int>)
int    ABS(<int>)
int    CAST(SIGN(<num>) AS BIGINT)
int    ROUND(<int>, -1)
int    BITAND(<int>, <int>)  ==>  (({0})::BIGINT & ({1})::BIGINT)
int    CAST(<dec> AS BIGINT)  ==>  trunc({0})::BIGINT
int    CAST(<dbl> AS BIGINT)  ==>  trunc({0})::BIGINT
int    CAST(<bool> AS INTEGER)
int    TRY_CAST(<big> AS SMALLINT)
int    TRY_CAST(REPLACE(<text>, '.', 'x') AS TINYINT)  ==>  TRY_CAST(regexp_extract({0}, '^ *-?[0-9]+ *$') AS TINYINT)
int    CHAR_LENGTH(<text>)
int    OCTET_LENGTH(<text>)  ==>  strlen({0})
int    POSITION(<text> IN <text>)
int    MOD(ASCII(<text>), 1000)
int    REGEXP_COUNT(<text>, <regex>)  ==>  len(regexp_extract_all({0}, {1}))
int    MOD(CAST(EXTRACT(<field> FROM <ts>) AS BIGINT), 9973)
int    EXTRACT(<calendar> FROM <date>)
int    HOUR(<ts>)
int    DAYOFWEEK(<date>)  ==>  (dayofweek({0}) + 1)
int    (<date> - <date>)
int    MOD(TIMESTAMPDIFF(<clock>, <ts>, <ts>), 9973)  ==>  (date_sub('{0}', {1}, {2}) % 9973)
int    CARDINALITY(<array>)  ==>  len({0})
int    (<array>)[<positive>]
int    ARRAY_MAX(<array>)  ==>  list_max({0})
int    CARDINALITY(SPLIT(<text>, <mark>))  ==>  len(string_split({0}, {1}))
int    (MAP['a', <int>, 'b', <int>])[<text>]  ==>  CASE {2} WHEN 'a' THEN {0} WHEN 'b' THEN {1} END
big    CAST(<int> AS BIGINT)
big    (<big> / <positive>)  ==>  ({0} // {1})
big    BITXOR(<big>, <big>)  ==>  xor({0}, {1})
big    UNIX_MICROS(<ts>)  ==>  epoch_us({0})
dec    CAST(<dec> <sign> <dec> AS DECIMAL(18, 2))
dec    CAST(<dec> <sign> <int> AS DECIMAL(18, 2))
dec    CAST(MOD(<dec>, 10) * <dec> AS DECIMAL(18, 2))
dec    CAST(MOD(<int>, 1000) * 0.908 AS DECIMAL(18, 2))
dec    CAST(ROUND(<dec>, <places>) AS DECIMAL(18, 2))
dec    CAST(TRUNCATE(<dec>, 1) AS DECIMAL(18, 2))  ==>  trunc({0}, 1)::DECIMAL(18, 2)
dec    CAST(FLOOR(<dec>) AS DECIMAL(18, 2))
dec    CAST(CEIL(<dec>) AS DECIMAL(18, 2))
dec    CAST(<int> AS DECIMAL(18, 2))
dec    ABS(<dec>)
dec    (- <dec>)
dbl    (<dbl> <sign> <dbl>)
dbl    (<dbl> <sign> <int>)
dbl    (<dbl> * <small>)
dbl    (FLOOR(<dbl>) / 4)
dbl    CEIL(<dbl>)
dbl    ROUND(<dbl>)
dbl    ABS(<dbl>)
dbl    CAST(<int> AS DOUBLE)
wild   (- <wild>)
wild   ABS(<wild>)
wild   CAST(<big> AS DOUBLE)
wild   CAST(<dec> AS DOUBLE)
text   (<text> || <text>)
text   CONCAT(<text>, <int>)  ==>  ({0} || ({1})::VARCHAR)
text   CONCAT_WS(<mark>, <text>, <text>)
text   LOWER(<text>)
text   UPPER(<text>)
text   SUBSTRING(<text> FROM <positive>)
text   SUBSTRING(<text> FROM <small> FOR <small>)
text   LEFT(<text>, <small>)
text   RIGHT(<text>, <small>)
text   TRIM(<text>)
text   TRIM(LEADING 'ab' FROM <text>)
text   RTRIM(<text>, <mark>)
text   LPAD(<text>, <small>, <mark>)
text   RPAD(<text>, <positive>, <mark>)
text   REPEAT(<text>, <small>)
text   REVERSE(<text>)
text   REPLACE(<text>, <mark>, <text>)
text   TRANSLATE(<text>, 'abé', '本x')
text   OVERLAY(<text> PLACING <mark> FROM <positive> FOR <small>)
         ==>  (left({0}, {2} - 1) || {1} || substr({0}, {2} + {3}))
text   SPLIT_INDEX(<text>, <mark>, <small>)  ==>  string_split({0}, {1})[{2} + 1]
text   SPLIT_PART(<text>, <mark>, <positive>)  ==>  CASE WHEN {0} IS NOT NULL THEN split_part({0}, {1}, {2}) END
text   REGEXP_EXTRACT(<text>, <regex>)  ==>  regexp_extract_all({0}, {1})[1]
text   REGEXP_EXTRACT(<text>, <groups>, 2)  ==>  CASE WHEN regexp_matches({0}, {1}) THEN regexp_extract({0}, {1}, 2) END
text   REGEXP_REPLACE(<text>, <groups>, '$2-$1')  ==>  regexp_replace({0}, {1}, '\\2-\\1', 'g')
text   MD5(<text>)
text   SHA1(<text>)
text   TO_BASE64(<text>)  ==>  to_base64(encode({0}))
text   CAST(<big> AS VARCHAR)
text   CAST(CAST(<dec> AS DECIMAL(18, 2)) AS VARCHAR)
text   CAST(<date> AS VARCHAR)
text   DATE_FORMAT(<ts>, 'yyyy-MM-dd')  ==>  strftime({0}, '%Y-%m-%d')
text   DATE_FORMAT(<ts>, 'HH:mm')  ==>  strftime({0}, '%H:%M')
text   DATE_FORMAT(<ts>, 'EEE d MMMM yy hh:mm:ss.SSS a')  ==>  strftime({0}, '%a %-d %B %y %I:%M:%S.%g %p')
text   ARRAY_JOIN(<array>, '-', 'x')
         ==>  array_to_string(list_transform({0}, lambda x: coalesce(x::VARCHAR, 'x')), '-')
text   JSON_VALUE(<json>, <path>)
         ==>  CASE WHEN json_type({0}, {1}) NOT IN ('OBJECT', 'ARRAY') THEN json_extract_string({0}, {1}) END
text   JSON_QUERY(<json>, '$.a.b')  ==>  json_extract({0}, '$.a.b')::VARCHAR
text   JSON_OBJECT('k', <int>, 'v', <text> || '')  ==>  json_object('k', {0}, 'v', {1})::VARCHAR
date   CAST(<ts> AS DATE)
date   (<date> <sign> INTERVAL '<positive>' <calendar>)  ==>  ({0} {1} INTERVAL {2} {3})::DATE
date   FLOOR(<date> TO <calendar>)  ==>  date_trunc('{1}', {0})::DATE
date   LAST_DAY(<date>)
ts     CAST(<date> AS TIMESTAMP)
ts     CAST(CAST(<ts> AS VARCHAR) AS TIMESTAMP)
ts     (<ts> <sign> INTERVAL '<positive>' <unit>)
ts     TIMESTAMPADD(<unit>, MOD(<int>, 20), <ts>)  ==>  ({2} + INTERVAL 1 {0} * ({1} % 20))
ts     FLOOR(<ts> TO <unit>)  ==>  date_trunc('{1}', {0})::TIMESTAMP
ts     DATE_TRUNC('<unit>', <ts>)  ==>  date_trunc('{0}', {1})::TIMESTAMP
ts     (<ts> AT TIME ZONE <zone>)  ==>  timezone({1}, timezone('UTC', {0}))
ts     TIMESTAMP_MILLIS(<int>)  ==>  epoch_ms(({0})::BIGINT)
array  ARRAY[<int>, <int>]
array  (<array> || <array>)
array  ARRAY_SORT(<array>)  ==>  list_sort({0}, 'ASC', 'NULLS LAST')
array  ARRAY_REVERSE(<array>)
array  ARRAY_SLICE(<array>, <positive>, <small>)
approx (<dbl> / NULLIF(<num>, 0))
approx (<dec> / NULLIF(<dec>, 0))
approx SQRT(<num>)
approx LN(<num>)
approx LOG10(ABS(<dbl>) + 1)
approx EXP(MOD(<int>, 10))
approx POWER(<num>, <small>)
approx (SIN(<dbl>) + COS(<int>) * ATAN2(<int>, 2))
approx (<wild> <sign> <wild>)
"""

# These fail for some values. They stand alone in a query, where both engines must then fail.
RISKY = """
big    (<big> <sign> <big>)
big    (<big> * <int>)
big    (<big> / <int>)  ==>  CASE WHEN {1} = 0 AND {0} IS NOT NULL THEN error('zero') ELSE {0} // {1} END
big    (- <big>)
big    ABS(<big>)
big    CAST(<big> AS INTEGER)
big    CAST(<wild> AS BIGINT)  ==>  CASE WHEN isfinite({0}) THEN trunc({0}) ELSE {0} END::BIGINT
dec    CAST(<big> AS DECIMAL(12, 2))
dec    CAST(<dec> AS DECIMAL(2, 1))
dec    (CAST(<big> AS DECIMAL(38, 0)) * CAST(<big> AS DECIMAL(38, 1)))
dec    (CAST(<big> AS DECIMAL(38, 18)) <sign> <dec>)
"""

# FILTER and OVER go where the @ is.
AGGREGATES = """
int    COUNT(*)@
int    COUNT(*)@
int    COUNT(<distinct><T>)@
int    SUM(<distinct><int>)@  ==>  (SUM({0}{1})@)::BIGINT
int    SUM(<int>)@  ==>  (SUM({0})@)::BIGINT
int    BIT_OR(<int>)@  ==>  BIT_OR(({0})::BIGINT)@
dec    CAST(SUM(<distinct><dec>)@ AS DECIMAL(18, 2))
dbl    SUM(<dbl>)@
T      MIN(<T>)@
T      MAX(<T>)@
bool   BOOL_AND(<bool>)@
bool   BOOL_OR(<bool>)@
approx AVG(<distinct><num>)@
approx VAR_POP(<num>)@
approx VAR_SAMP(<dbl>)@
approx STDDEV_POP(<dbl>)@
approx COVAR_POP(<dbl>, <int>)@
approx MEDIAN(<dbl>)@
"""

# The OVER of these orders all rows that differ.
POSITIONAL = """
int    ROW_NUMBER()@
int    ROW_NUMBER()@
int    NTILE(<positive>)@
T      LAG(<T><nulls>)@
T      LEAD(<T>, <small>)@
T      LAG(<T>, <positive>, <T>)@
T      FIRST_VALUE(<T><nulls>)@
T      LAST_VALUE(<T><nulls>)@
T      NTH_VALUE(<T>, <positive>)@
"""

RANKS = """
int    RANK()@
int    DENSE_RANK()@
approx PERCENT_RANK()@
approx CUME_DIST()@
"""


@dataclass
class Form:
    result: str
    arguments: list
    # In each dialect, for str.format().
    texts: tuple


def parse(table):
    """The forms by their results."""
    argument = re.compile(r"<(\w+)>")
    forms = defaultdict(list)
    for line in re.sub(r"\n +==>", " ==>", table).strip().splitlines():
        result, rest = line.split(maxsplit=1)
        ours, _, theirs = map(str.strip, rest.partition("==>"))
        text = argument.sub("{}", ours)
        forms[result].append(Form(result, argument.findall(ours), (text, theirs or text)))
    return forms
