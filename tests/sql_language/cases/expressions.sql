SELECT 1 + 2 * 3, (1 + 2) * 3, 7 - 2 - 1, 7 / 2, 7 % 4, -(-3), - 2 * 3, +4, 2 - -1
> 7|9|4|3|3|3|-6|4|3

SELECT NOT TRUE AND FALSE, TRUE OR TRUE AND FALSE, NOT 1 = 2, 1 = 2 IS FALSE, NOT NULL IS NULL, 'a' || 'b' = 'ab'
> false|true|true|true|false|true

SELECT 1 <> 2, 1 != 1, 1 == 1, 1 <= 1, 2 >= 3, NULL IS UNKNOWN, 1 IS NOT NULL, NULL IS NOT TRUE
> true|false|true|true|false|true|true|true

SELECT 1 IS DISTINCT FROM NULL, NULL IS NOT DISTINCT FROM NULL
> true|true

SELECT x, x BETWEEN 1 AND 2 AND TRUE, x NOT BETWEEN 2 AND 3, x IN (1, NULL), x NOT IN (2, 3) FROM b
> 1|true|true|true|true
> 3|false|false|NULL|false
> NULL|NULL|NULL|NULL|NULL

SELECT 2 BETWEEN SYMMETRIC 3 AND 1, 2 BETWEEN 3 AND 1
> true|false

SELECT (1, 2) = (1, 2), (1, 2) IN ((3, 4), (1, 2)), (1, 2) < (1, 3)
> true|true|true

SELECT 'ab' LIKE 'a%', 'ab' NOT LIKE '_', 'AB' ILIKE 'a_', 'a%' LIKE 'a!%' ESCAPE '!', 'ab' SIMILAR TO '(a|b)b'
> true|true|true|true|true

SELECT x, CASE x WHEN 1 THEN 'one' WHEN 3 THEN 'three' END, CASE WHEN x > 1 THEN 1 ELSE 0 END FROM b
> 1|one|0
> 3|three|1
> NULL|NULL|0

SELECT COUNT(*) FROM emp, emp e, emp f WHERE CASE CAST(FLOOR(RAND() * 2) AS INT) WHEN 0 THEN TRUE WHEN 1 THEN TRUE END
> 125

SELECT CAST('12' AS INT) + 1, '7'::BIGINT * 2, TRY_CAST('x' AS INT), 12::VARCHAR || 'x'
> 13|14|NULL|12x

SELECT 'it''s', /* a comment */ 1_000 -- and another
> it's|1000

SELECT 2147483648, -9223372036854775808, 9223372036854775808, 1.50, .5
> 2147483648|-9223372036854775808|9223372036854775808|1.50|0.5

DESCRIBE SELECT 1 a, 2147483648 b, -2147483648 c, 1.50 d, 0.05 e, 1e3 f, 9223372036854775808 g, x'0A' h
>> a|INTEGER
>> b|BIGINT
>> c|INTEGER
>> d|DECIMAL(3, 2)
>> e|DECIMAL(2, 2)
>> f|DOUBLE
>> g|DECIMAL(19, 0)
>> h|VARBINARY

DESCRIBE SELECT NULL::CHARACTER VARYING(5) a, NULL::DOUBLE PRECISION b, NULL::NUMERIC(5) c, NULL::DECIMAL d,
  NULL::TIMESTAMP(3) WITH LOCAL TIME ZONE e, NULL::ARRAY<ARRAY<INT>> f, NULL::INT ARRAY g, NULL::MAP<STRING, REAL> h,
  NULL::ROW(x BOOL NOT NULL, y TEXT[]) i
>> a|VARCHAR
>> b|DOUBLE
>> c|DECIMAL(5, 0)
>> d|DECIMAL(38, 9)
>> e|TIMESTAMP
>> f|ARRAY<ARRAY<INTEGER>>
>> g|ARRAY<INTEGER>
>> h|MAP<VARCHAR, FLOAT>
>> i|ROW<x BOOLEAN, y ARRAY<VARCHAR>>

SELECT DATE '2024-02-29', TIME '13:05:09', TIMESTAMP '2024-02-29 13:05:09', DECIMAL '1.10'
> 2024-02-29|13:05:09|2024-02-29T13:05:09Z|1.10

CREATE VIEW noon AS SELECT TIMESTAMP '2024-01-31 12:00:00' AS t, 3 AS n;

SELECT t + INTERVAL '90' MINUTE, t + INTERVAL '1:30' HOUR TO MINUTE, t + INTERVAL '1 hour 30 minutes', t + INTERVAL 1.5 HOURS
FROM noon
> 2024-01-31T13:30:00Z|2024-01-31T13:30:00Z|2024-01-31T13:30:00Z|2024-01-31T13:30:00Z

SELECT t + INTERVAL '-1 02:03:04.5' DAY(2) TO SECOND, t + INTERVAL -'1' WEEK, t + INTERVAL (n) DAY FROM noon
> 2024-01-30T09:56:55.500Z|2024-01-24T12:00:00Z|2024-02-03T12:00:00Z

SELECT t + INTERVAL '1-1' YEAR TO MONTH, t + INTERVAL '1' QUARTER FROM noon
> 2025-02-28T12:00:00Z|2024-04-30T12:00:00Z

SELECT EXTRACT(year FROM t), FLOOR(t TO MONTH), TIMESTAMPADD(HOUR, n, t), TIMESTAMPDIFF(DAY, t, TIMESTAMP '2024-02-02 12:00:00')
FROM noon
> 2024|2024-01-01T00:00:00Z|2024-01-31T15:00:00Z|2

SELECT CURRENT_TIMESTAMP > t, CURRENT_DATE > DATE '2024-01-01', PROCTIME() > t FROM noon
> true|true|true

SELECT POSITION('b' IN 'abc'), SUBSTRING('abcd' FROM 2 FOR 2), SUBSTRING('abcd' FROM 3), SUBSTRING('abcd', 2, 1), SUBSTRING('abcd' FOR 2)
> 2|bc|cd|b|ab

SELECT OVERLAY('abcd' PLACING 'X' FROM 2 FOR 2), POSITION('a' IN 'aba' FROM 2)
> aXd|3

SELECT TRIM(' a '), TRIM(LEADING 'x' FROM 'xax'), TRIM(TRAILING 'x' FROM 'xax'), TRIM('x' FROM 'xax'), TRIM(BOTH FROM ' a'), LEFT('ab', 1)
> a|ax|xa|a|a|a

SELECT ARRAY[10, 20][2], [1, 2], MAP['a', 1]['a'], ARRAY[ARRAY[1], ARRAY[2]][2][1]
> 20|[1,2]|1|2

SELECT JSON_VALUE('{"a": 5}', '$.a' RETURNING INT) + 1, '{' IS JSON, '{' IS NOT JSON
> 6|false|true

SELECT NULL
> NULL

SELECT DATE '2023-02-29'
! 1:8: 

SELECT INTERVAL '1:75' HOUR TO MINUTE
! 1:8: "1:75" is no such interval

SELECT INTERVAL '1 month 2 days'
! an interval has years and months, or days and less

SELECT INTERVAL '999999999999' DAY
! is too long

SELECT INTERVAL '1' MONTH TO DAY
! 1:21: an interval goes from

SELECT 1e999
! not a number that a DOUBLE can hold

SELECT x'0'
! pairs of hexadecimal digits

SELECT 5xx
! 1:8: this is not a number

SELECT CAST(1 AS VARCHR)
! 1:18: expected a type, but found VARCHR; did you mean "VARCHAR"?

SELECT CAST(1 AS DECIMAL(40, 2))
! 1:18: there is no DECIMAL(40, 2)

SELECT 1,
  name + 1 FROM emp
! 2:8: 

SELECT 1 FROM emp WHERE pay
! 1:25: WHERE needs a condition, and this is INTEGER

SELECT 'a
! 1:8: this quote is never closed

SELECT 1 /* a
! 1:10: this comment has no closing */

SELECT (1 + 2
! 1:14: expected ")", but the text ends

SELECT ?
! 1:8: there is no value for the parameter "1"
