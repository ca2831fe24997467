SELECT dept, COUNT(*), COUNT(pay), SUM(pay), MIN(name) FROM emp GROUP BY dept
> 10|2|2|300|ann
> 20|2|1|200|cy
> NULL|1|1|50|di

SELECT COUNT(*), SUM(pay) FROM emp WHERE FALSE
> 0|NULL

SELECT dept FROM emp WHERE FALSE GROUP BY dept
> (none)

SELECT id % 2 + 1, COUNT(*) FROM emp GROUP BY id % 2
> 1|2
> 2|3

SELECT id % 2 AS odd, SUM(pay) FROM emp GROUP BY odd
> 0|250
> 1|300

SELECT UPPER(name), dept FROM emp GROUP BY 2, 1, dept
> ANN|10
> BO|10
> CY|20
> DI|NULL
> ED|20

SELECT id % 2 AS id, COUNT(*) FROM emp GROUP BY id
> 0|1
> 0|1
> 1|1
> 1|1
> 1|1

SELECT dept, 'k' AS k, COUNT(*) FROM emp GROUP BY ALL
> 10|k|2
> 20|k|2
> NULL|k|1

SELECT 'k' AS k, COUNT(*) FROM emp GROUP BY k
> k|5

SELECT * FROM a GROUP BY x
> 1
> 2
> NULL

SELECT dept FROM emp GROUP BY dept HAVING SUM(pay) > 100 AND dept < 20
> 10

SELECT dept, SUM(pay) AS pay FROM emp GROUP BY dept HAVING pay >= 200 ORDER BY pay DESC
>> 10|300
>> 20|200

SELECT pay + 1 AS pay FROM emp GROUP BY pay + 1 HAVING pay + 1 = 101
> 101

SELECT 1 FROM emp HAVING COUNT(*) > 1
> 1

SELECT dept FROM emp GROUP BY dept ORDER BY MAX(id) DESC
>> 20
>> NULL
>> 10

SELECT COUNT(DISTINCT pay), SUM(DISTINCT pay), COUNT(ALL pay), COUNT(*) FILTER (WHERE pay > 60), COUNT(*) FROM emp
> 3|350|4|3|5

SELECT DISTINCT x FROM a
> 1
> 2
> NULL

SELECT DISTINCT COUNT(*) FROM emp GROUP BY dept
> 1
> 2

SELECT STRING_AGG(name, '-' ORDER BY id DESC) FROM emp
> ed-di-cy-bo-ann

SELECT dept, LISTAGG(name, '') WITHIN GROUP (ORDER BY -id) FROM emp GROUP BY dept
> 10|boann
> 20|edcy
> NULL|di

SELECT ARRAY_AGG(pay IGNORE NULLS ORDER BY id DESC) FROM emp
> [50,200,200,100]

SELECT CAST(PERCENTILE_CONT(0.25) WITHIN GROUP (ORDER BY id DESC) AS INT) FROM emp
> 4

SELECT dept, pay, COUNT(*), GROUPING(dept, pay) FROM emp GROUP BY ROLLUP (dept, pay)
> 10|100|1|0
> 10|200|1|0
> 10|NULL|2|1
> 20|200|1|0
> 20|NULL|1|0
> 20|NULL|2|1
> NULL|50|1|0
> NULL|NULL|1|1
> NULL|NULL|5|3

SELECT dept, id % 2, SUM(dept) FROM emp GROUP BY CUBE (dept, id % 2)
> 10|0|10
> 10|1|10
> 10|NULL|20
> 20|1|40
> 20|NULL|40
> NULL|0|10
> NULL|0|NULL
> NULL|1|50
> NULL|NULL|60
> NULL|NULL|NULL

SELECT dept, pay, COUNT(*) FROM emp GROUP BY GROUPING SETS ((dept, pay), dept, (), ())
> 10|100|1
> 10|200|1
> 10|NULL|2
> 20|200|1
> 20|NULL|1
> 20|NULL|2
> NULL|50|1
> NULL|NULL|1
> NULL|NULL|5
> NULL|NULL|5

SELECT dept, pay, COUNT(*) FILTER (WHERE id > 1) FROM emp GROUP BY dept, ROLLUP (pay) HAVING GROUPING(pay) = 1
> 10|NULL|1
> 20|NULL|2
> NULL|NULL|1

SELECT dept, COUNT(*), MAX(1) FROM emp WHERE id > 9 GROUP BY ROLLUP (dept)
> NULL|0|NULL

SELECT dept AS d, (SELECT title FROM dept WHERE dept.dept = emp.dept) FROM emp GROUP BY ROLLUP (d)
> 10|ops
> 20|dev
> NULL|NULL
> NULL|NULL

SELECT COUNT(*) FROM emp GROUP BY ()
> 5

SELECT name, COUNT(*) FROM emp GROUP BY dept
! 1:8: "name" must be in GROUP BY, or inside an aggregate

SELECT * FROM emp GROUP BY id
! 1:8: "name" must be in GROUP BY

SELECT dept FROM emp GROUP BY dept ORDER BY pay
! 1:45: "pay" must be in GROUP BY

SELECT id FROM emp WHERE SUM(pay) > 1
! 1:26: an aggregate cannot be used in WHERE; use HAVING

SELECT SUM(COUNT(*)) FROM emp
! 1:12: an aggregate cannot be used in an aggregate

SELECT COUNT(*) FROM emp GROUP BY 1
! an aggregate cannot be used in GROUP BY

SELECT dept FROM emp GROUP BY 2
! 1:31: a column's number is from 1 to 1 here

SELECT COUNT(*) FROM emp GROUP BY 'dept'
! 1:35: this is constant text

SELECT GROUPING(pay) FROM emp GROUP BY dept
! each argument of GROUPING must be in GROUP BY

SELECT UPPER(DISTINCT name) FROM emp
! UPPER is no aggregate

SELECT ARRAY_AGG(id ORDER BY pay NULLS FIRST, id DESC), ARRAY_AGG(DISTINCT pay ORDER BY pay DESC),
  FIRST_VALUE(pay ORDER BY id DESC), LAST_VALUE(name ORDER BY id) FROM emp
> [5,4,1,3,2]|[null,200,100,50]|50|ed

SELECT dept, STRING_AGG(name ORDER BY id DESC) FROM emp WHERE dept = 10 GROUP BY ROLLUP (dept)
> 10|bo,ann
> NULL|bo,ann

SELECT title, (SELECT STRING_AGG(name ORDER BY id DESC) FROM emp WHERE dept = d.dept) FROM dept d
> ops|bo,ann
> dev|ed,cy
> law|NULL

SELECT ARRAY_AGG(DISTINCT id ORDER BY pay) FROM emp
! with DISTINCT, an aggregate's ORDER BY can only be its argument
