SELECT name, title FROM emp JOIN dept ON emp.dept = dept.dept
> ann|ops
> bo|ops
> cy|dev
> ed|dev

SELECT name, title FROM emp LEFT OUTER JOIN dept ON emp.dept = dept.dept AND pay > 100
> ann|NULL
> bo|ops
> cy|dev
> di|NULL
> ed|NULL

SELECT name, title FROM emp RIGHT JOIN dept ON emp.dept = dept.dept
> NULL|law
> ann|ops
> bo|ops
> cy|dev
> ed|dev

SELECT name, title FROM emp FULL JOIN dept ON emp.dept = dept.dept
> NULL|law
> ann|ops
> bo|ops
> cy|dev
> di|NULL
> ed|dev

SELECT COUNT(*) FROM emp CROSS JOIN dept, a
> 90

SELECT a.x, b.x FROM a INNER JOIN b ON a.x < b.x
> 1|3
> 1|3
> 1|3
> 2|3

SELECT * FROM emp JOIN dept USING (dept) WHERE id = 1
= dept|id|name|pay|title
> 10|1|ann|100|ops

SELECT dept, emp.dept, dept.dept FROM emp FULL JOIN dept USING (dept)
> 10|10|10
> 10|10|10
> 20|20|20
> 20|20|20
> 30|NULL|30
> NULL|NULL|NULL

SELECT dept, id FROM emp NATURAL RIGHT JOIN dept
> 10|1
> 10|2
> 20|3
> 20|5
> 30|NULL

SELECT * FROM a FULL JOIN b USING (x) FULL JOIN (VALUES (3), (4)) c (x) USING (x)
> 1
> 1
> 1
> 2
> 3
> 4
> NULL
> NULL
> NULL

SELECT dept.* FROM emp JOIN dept USING (dept) WHERE id = 1
> 10|ops

SELECT j.title, j.dept FROM (emp JOIN dept USING (dept)) j WHERE j.id = 3
> dev|20

SELECT name, x FROM emp LEFT JOIN (dept JOIN b ON dept.dept = x * 10) ON emp.dept = dept.dept
> ann|1
> bo|1
> cy|NULL
> di|NULL
> ed|NULL

SELECT COUNT(*), COUNT(a.x) FROM a, emp RIGHT JOIN dept ON emp.dept = dept.dept
> 30|20

SELECT COUNT(*) FROM b, emp JOIN dept ON b.x * 10 = dept.dept
> 10

SELECT title, n FROM dept, LATERAL (SELECT COUNT(*) AS n FROM emp WHERE emp.dept = dept.dept)
> dev|2
> law|0
> ops|2

SELECT title, name FROM dept d LEFT JOIN LATERAL (SELECT name FROM emp WHERE dept = d.dept ORDER BY id DESC LIMIT 1) ON TRUE
> dev|ed
> law|NULL
> ops|bo

SELECT id, v FROM emp, LATERAL (VALUES (pay), (-id)) t (v) WHERE id < 3
> 1|-1
> 1|100
> 2|-2
> 2|200

SELECT name, title FROM emp e JOIN dept d ON e.dept = d.dept AND e.pay = (SELECT MAX(pay) FROM emp WHERE dept = d.dept AND id >= e.id)
> bo|ops
> cy|dev

SELECT name, title FROM emp e LEFT JOIN dept d ON e.dept = d.dept AND d.dept IN (SELECT x * 10 FROM b) AND e.id IN (SELECT x FROM a)
> ann|ops
> bo|ops
> cy|NULL
> di|NULL
> ed|NULL

SELECT name, title FROM emp JOIN dept FOR SYSTEM_TIME AS OF PROCTIME() AS d ON emp.dept = d.dept WHERE id = 1
> ann|ops

CREATE VIEW lists (id, items) AS VALUES (1, ARRAY[10, 20]), (2, CAST(ARRAY[] AS ARRAY<INT>)), (3, NULL);

SELECT id, item FROM lists, UNNEST(items) AS item
> 1|10
> 1|20

SELECT id, u.* FROM lists CROSS JOIN UNNEST(lists.items) WITH ORDINALITY u (v, n)
> 1|10|1
> 1|20|2

SELECT id, v FROM lists LEFT JOIN UNNEST(items) u (v) ON TRUE
> 1|10
> 1|20
> 2|NULL
> 3|NULL

SELECT id, v FROM lists LEFT JOIN UNNEST(items) u (v) ON v > 10
> 1|20
> 2|NULL
> 3|NULL

SELECT id, v FROM lists JOIN UNNEST(items) u (v) ON v > 10
> 1|20

SELECT id, (SELECT SUM(v) FROM UNNEST(items) v) FROM lists
> 1|30
> 2|NULL
> 3|NULL

SELECT * FROM UNNEST(MAP['a', 1]) WITH ORDINALITY
= key|value|ordinality
> a|1|1

SELECT * FROM UNNEST(ARRAY[ROW(1, 'a'), ROW(2, 'b')]) t (n, s)
> 1|a
> 2|b

SELECT f FROM UNNEST(CAST(ARRAY[ROW(1)] AS ARRAY<ROW<f INT>>))
> 1

SELECT 1 FROM emp, UNNEST(pay)
! 1:27: UNNEST needs an ARRAY or a MAP, and this is INTEGER

SELECT 1 FROM emp JOIN dept
! expected ON or USING

SELECT 1 FROM emp JOIN dept USING (pay)
! 1:36: there is no right column "pay"

SELECT 1 FROM emp NATURAL JOIN a
! no column's name in common

SELECT 1 FROM emp, (SELECT pay)
! 1:28: there is no column "pay"

SELECT 1 FROM emp FULL JOIN LATERAL (SELECT pay AS p) ON TRUE
! cannot use columns of the left

SELECT 1 FROM a LEFT JOIN b ON EXISTS (SELECT 1 WHERE a.x = b.x)
! can use the columns of only one side

SELECT 1 FROM a t (p, q)
! 1:23: there are 2 names for 1 column

SELECT 1 FROM a SEMI JOIN b ON TRUE
! SEMI JOIN is not supported
