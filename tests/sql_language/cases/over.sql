SELECT id, ROW_NUMBER() OVER (ORDER BY id DESC), RANK() OVER (ORDER BY pay), DENSE_RANK() OVER (ORDER BY pay) FROM emp
> 1|5|2|2
> 2|4|3|3
> 3|3|3|3
> 4|2|1|1
> 5|1|5|4

SELECT id, SUM(pay) OVER (), SUM(pay) OVER (PARTITION BY dept), SUM(id) OVER (ORDER BY pay), COUNT(*) OVER (PARTITION BY id % 2) FROM emp
> 1|550|300|5|3
> 2|550|300|10|2
> 3|550|200|10|3
> 4|550|50|4|2
> 5|550|200|15|3

SELECT id, SUM(id) OVER (ORDER BY id ROWS 1 PRECEDING), SUM(id) OVER (ORDER BY id ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING) FROM emp
> 1|1|14
> 2|3|12
> 3|5|9
> 4|7|5
> 5|9|NULL

SELECT id, COUNT(*) OVER (ORDER BY pay RANGE BETWEEN 50 PRECEDING AND CURRENT ROW) FROM emp
> 1|2
> 2|2
> 3|2
> 4|1
> 5|1

SELECT id, LAG(name) OVER w, LEAD(id, 2, -1) OVER w, FIRST_VALUE(name) OVER w, NTH_VALUE(name, 2) OVER w, NTILE(2) OVER w FROM emp WINDOW w AS (ORDER BY id)
> 1|NULL|3|ann|NULL|1
> 2|ann|4|ann|bo|1
> 3|bo|5|ann|bo|1
> 4|cy|-1|ann|bo|2
> 5|di|-1|ann|bo|2

SELECT id, LAST_VALUE(dept IGNORE NULLS) OVER (ORDER BY id), COUNT(*) FILTER (WHERE pay > 60) OVER (ORDER BY id) FROM emp
> 1|10|1
> 2|10|2
> 3|20|3
> 4|20|3
> 5|20|3

SELECT id, SUM(id) OVER (p ORDER BY id), MAX(id) OVER q FROM emp WINDOW p AS (PARTITION BY dept), q AS (p ORDER BY id DESC)
> 1|1|2
> 2|3|2
> 3|3|5
> 4|4|4
> 5|8|5

SELECT dept, SUM(SUM(pay)) OVER (), RANK() OVER (ORDER BY MAX(id)) FROM emp GROUP BY dept
> 10|550|1
> 20|550|3
> NULL|550|2

SELECT name FROM emp QUALIFY ROW_NUMBER() OVER (PARTITION BY dept ORDER BY id DESC) = 1
> bo
> di
> ed

SELECT name, RANK() OVER (ORDER BY pay DESC) AS place FROM emp WHERE pay > 0 QUALIFY place <= 2
> bo|1
> cy|1

SELECT name FROM emp ORDER BY ROW_NUMBER() OVER (ORDER BY id DESC) LIMIT 2
>> ed
>> di

SELECT DISTINCT SUM(pay) OVER (PARTITION BY dept) FROM emp
> 200
> 300
> 50

SELECT ROW_NUMBER() FROM emp
! 1:8: ROW_NUMBER needs OVER

SELECT id FROM emp WHERE RANK() OVER () = 1
! 1:26: a window function cannot be used in WHERE; use QUALIFY

SELECT RANK() OVER () AS r FROM emp GROUP BY id HAVING r = 1
! cannot be used in HAVING

SELECT SUM(RANK() OVER ()) OVER () FROM emp
! 1:12: a window function cannot be used in a window function

SELECT RANK() OVER () AS r FROM emp QUALIFY SUM(r) OVER () > 1
! cannot use another's result

SELECT SUM(id) OVER w FROM emp WINDOW w AS (w)
! there is no window "w"

SELECT SUM(id) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND 1 PRECEDING) FROM emp
! 1:34: this frame ends before it starts

SELECT SUM(id) OVER (ORDER BY id ROWS -1 PRECEDING) FROM emp
! must be a whole number, 0 or more

SELECT SUM(id) OVER (ORDER BY name RANGE 1 PRECEDING) FROM emp
! does not suit ORDER BY VARCHAR

SELECT NTILE(0) OVER () FROM emp
! the number of tiles must be a whole number, 1 or more
