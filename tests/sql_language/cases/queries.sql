SELECT x FROM a UNION SELECT x FROM b
> 1
> 2
> 3
> NULL

SELECT x FROM a UNION ALL SELECT x FROM b UNION ALL SELECT 9
> 1
> 1
> 1
> 1
> 2
> 3
> 9
> NULL
> NULL
> NULL

SELECT x FROM a UNION DISTINCT SELECT x FROM b UNION ALL SELECT 1
> 1
> 1
> 2
> 3
> NULL

SELECT x FROM a INTERSECT SELECT x FROM b
> 1
> NULL

SELECT x FROM a INTERSECT ALL SELECT x FROM a WHERE x = 1 INTERSECT ALL VALUES (1), (1), (2)
> 1
> 1

SELECT x FROM a EXCEPT SELECT x FROM b
> 2

SELECT x FROM a EXCEPT ALL SELECT x FROM b
> 1
> 1
> 2
> NULL

SELECT x FROM a EXCEPT ALL SELECT x FROM b EXCEPT ALL SELECT 1
> 1
> 2
> NULL

SELECT 5 UNION SELECT x FROM a INTERSECT SELECT x FROM b
> 1
> 5
> NULL

(SELECT 5 UNION SELECT x FROM a) INTERSECT TABLE b
> 1
> NULL

SELECT 1 AS n UNION ALL SELECT 2.5 UNION ALL SELECT NULL ORDER BY n DESC
= n
>> NULL
>> 2.5
>> 1.0

SELECT DATE '2024-01-01' UNION ALL SELECT '2024-01-02'
> 2024-01-01
> 2024-01-02

(SELECT id FROM emp ORDER BY id DESC LIMIT 1) UNION ALL (SELECT id FROM emp ORDER BY id LIMIT 1) ORDER BY -id
>> 5
>> 1

VALUES (1, 'a'), ROW(2, NULL)
= column1|column2
> 1|a
> 2|NULL

VALUES 2, 1 + 2 ORDER BY 1 DESC
>> 3
>> 2

SELECT name FROM emp ORDER BY pay, id
>> di
>> ann
>> bo
>> cy
>> ed

SELECT name FROM emp ORDER BY pay DESC, id DESC
>> ed
>> cy
>> bo
>> ann
>> di

SELECT name FROM emp ORDER BY pay NULLS FIRST, dept DESC NULLS LAST
>> ed
>> di
>> ann
>> cy
>> bo

SELECT -id AS id FROM emp ORDER BY id LIMIT 2
>> -5
>> -4

SELECT name, pay * 2 AS twice FROM emp ORDER BY -twice, 1
>> bo|400
>> cy|400
>> ann|200
>> di|100
>> ed|NULL

SELECT DISTINCT dept FROM emp ORDER BY -dept
>> 20
>> 10
>> NULL

SELECT id FROM emp ORDER BY id LIMIT 2 OFFSET 1
>> 2
>> 3

SELECT id FROM emp ORDER BY id OFFSET 3 ROWS FETCH NEXT 5 ROWS ONLY
>> 4
>> 5

SELECT id FROM emp ORDER BY id FETCH FIRST ROW ONLY
>> 1

SELECT id FROM emp ORDER BY id LIMIT ALL OFFSET 2 + 2
>> 5

SELECT id FROM emp LIMIT 0
> (none)

WITH p (n) AS (SELECT id FROM emp), q AS (SELECT n + 1 AS m FROM p) SELECT n, m FROM p JOIN q ON n = m
> 2|2
> 3|3
> 4|4
> 5|5

WITH a AS (SELECT x + 1 AS x FROM a WHERE x = 2) SELECT * FROM a
> 3

WITH t AS (SELECT 1 AS n), u AS (SELECT * FROM t) SELECT * FROM (WITH t AS (SELECT 2 AS m) SELECT * FROM t, u)
> 2|1

SELECT * FROM (((SELECT 1 AS n))) t, ((b))  WHERE x = n
> 1|1

SELECT 1, 2 UNION SELECT 1
! 1:19: this has 1 column, and the first has 2

SELECT id FROM emp UNION SELECT name FROM emp
! 1:26: column 1 is VARCHAR here, and INTEGER before

VALUES (1, 2), (3)
! this has 1 column, and the first has 2

SELECT DISTINCT dept FROM emp ORDER BY pay
! 1:40: with DISTINCT, ORDER BY can use only what is selected

SELECT id AS n, pay AS n FROM emp ORDER BY n
! "n" is ambiguous

SELECT id FROM emp LIMIT -1
! 1:26: LIMIT must be a whole number, 0 or more

SELECT id FROM emp LIMIT id
! 1:26: LIMIT must be a constant

WITH t AS (SELECT 1), t AS (SELECT 2) SELECT 1
! 1:23: two queries of this WITH have this name

WITH RECURSIVE t AS (SELECT 1) SELECT 1
! WITH RECURSIVE is not supported

SELECT id FORM emp
! 1:11: expected the end of the statement, but found FORM; did you mean "FROM"?

SELECT id FROM emp WHER id = 1
! 1:20: expected the end of the statement, but found WHER; did you mean "WHERE"?

SELECT id FROM emp GROUP id
! 1:26: expected BY
