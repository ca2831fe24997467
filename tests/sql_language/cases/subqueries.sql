SELECT name FROM emp WHERE pay = (SELECT MAX(pay) FROM emp)
> bo
> cy

SELECT (SELECT x FROM b WHERE x > 5), ((SELECT 1) + 2), ((SELECT 1) UNION (SELECT 1))
> NULL|3|1

SELECT name, (SELECT title FROM dept WHERE dept.dept = emp.dept) FROM emp
> ann|ops
> bo|ops
> cy|dev
> di|NULL
> ed|dev

SELECT title, (SELECT COUNT(*) + 1 FROM emp WHERE emp.dept = dept.dept) FROM dept
> dev|3
> law|1
> ops|3

SELECT title, (SELECT COUNT(*) FROM emp WHERE emp.dept = dept.dept HAVING COUNT(*) > 0) FROM dept
> dev|2
> law|NULL
> ops|2

SELECT title, EXISTS (SELECT * FROM emp WHERE emp.dept = dept.dept) FROM dept
> dev|true
> law|false
> ops|true

SELECT title FROM dept WHERE NOT EXISTS (SELECT 1 FROM emp WHERE emp.dept = dept.dept) OR title = 'ops'
> law
> ops

SELECT x, x IN (SELECT x FROM b), x NOT IN (SELECT x FROM b WHERE x > 0), x IN (SELECT x FROM b WHERE FALSE) FROM a
> 1|true|false|false
> 1|true|false|false
> 1|true|false|false
> 2|NULL|true|false
> NULL|NULL|NULL|false
> NULL|NULL|NULL|false

SELECT id, id > ANY (SELECT x FROM b), id >= ALL (SELECT x FROM b), id <> ALL (SELECT x FROM a WHERE x > 0), id < SOME (VALUES (2)) FROM emp
> 1|NULL|false|false|true
> 2|true|false|false|false
> 3|true|NULL|true|false
> 4|true|NULL|true|false
> 5|true|NULL|true|false

SELECT name FROM emp WHERE (dept, pay) IN (SELECT dept, MAX(pay) FROM emp GROUP BY dept)
> bo
> cy

SELECT name FROM emp e WHERE pay >= ALL (SELECT pay FROM emp WHERE dept = e.dept)
> bo
> di

SELECT title FROM dept d WHERE EXISTS (SELECT 1 FROM b WHERE EXISTS (SELECT 1 FROM emp WHERE dept = d.dept AND id = b.x))
> dev
> ops

SELECT title, (SELECT (SELECT d.dept + 1)) FROM dept d
> dev|21
> law|31
> ops|11

SELECT title, (SELECT SUM(p) FROM (SELECT pay AS p FROM emp WHERE dept = d.dept)) FROM dept d
> dev|200
> law|NULL
> ops|300

SELECT title, (WITH own AS (SELECT * FROM emp WHERE dept = d.dept) SELECT COUNT(*) FROM own, own o) FROM dept d
> dev|4
> law|0
> ops|4

SELECT title, (SELECT SUM(pay + d.dept) FROM emp) FROM dept d
> dev|630
> law|670
> ops|590

SELECT dept, (SELECT title FROM dept WHERE dept.dept = emp.dept), SUM(pay) IN (SELECT pay FROM emp) FROM emp GROUP BY dept
> 10|ops|NULL
> 20|dev|true
> NULL|NULL|true

SELECT dept FROM emp GROUP BY dept HAVING SUM(pay) > (SELECT AVG(pay) FROM emp)
> 10
> 20

SELECT dept, (SELECT MAX(x) * 10 FROM b) AS top FROM emp GROUP BY dept HAVING dept < top - 10
> 10|30

SELECT SUM((SELECT COUNT(*) FROM a WHERE x = id)) FROM emp
> 4

SELECT (SELECT title FROM dept WHERE dept.dept = emp.dept) AS t, COUNT(*) FROM emp GROUP BY t
> NULL|1
> dev|2
> ops|2

SELECT name FROM emp ORDER BY (SELECT title FROM dept WHERE dept.dept = emp.dept), id
>> cy
>> ed
>> ann
>> bo
>> di

SELECT id, ROW_NUMBER() OVER (ORDER BY id DESC) IN (SELECT x FROM b WHERE x > 0) FROM emp
> 1|false
> 2|false
> 3|true
> 4|false
> 5|true

VALUES ((SELECT MAX(id) FROM emp)), (0)
> 0
> 5

SELECT (SELECT x FROM b)
! more than one row

SELECT (SELECT * FROM dept)
! 1:8: this subquery must give 1 column, and it gives 2

SELECT (SELECT id) FROM emp GROUP BY dept
! 1:16: "id" must be in GROUP BY

SELECT (SELECT SUM(pay) FROM b) FROM emp
! 1:16: this aggregate takes only columns of the outer query

SELECT 1 LIMIT (SELECT 1)
! a subquery cannot be used in LIMIT
