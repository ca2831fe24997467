select NAME, Emp.Pay from EMP where ID = 1
= name|pay
> ann|100

SELECT `name`, "pay" AS "a ""b""", `emp`.`id` `c``d` FROM `emp` WHERE id = 1
= name|a "b"|c`d
> ann|100|1

SELECT "a", A FROM (SELECT 1 AS a, 2 AS A)
= a|A
> 1|2

SELECT ab FROM (SELECT 1 AS Ab, 2 AS aB)
! 1:8: "ab" is ambiguous: it could be "Ab" or "aB"

SELECT user, method, path, value, status, bytes, date, time, timestamp, count, year, level, key, end, offset, left,
  values, table, interval, all, desc, window, row, array, type, partition
FROM (VALUES (1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 1, 2, 3, 4, 5, 6)) t (user, method, path, value,
  status, bytes, date, time, timestamp, count, year, level, key, end, offset, left, values, table, interval, all, desc,
  window, row, array, type, partition)
> 1|2|3|4|5|6|7|8|9|0|1|2|3|4|5|6|7|8|9|0|1|2|3|4|5|6

SELECT (values + 1), interval - 1 AS i, COUNT(count) count FROM (SELECT 1 values, 2 interval, 3 count) GROUP BY 1, 2
> 2|1|1

SELECT t.from, "order" FROM (SELECT 1 AS "from", 2 AS order) t
> 1|2

SELECT größe FROM (SELECT 1 AS größe)
= größe
> 1

SELECT COUNT(*), MAX( pay )+1, 1, 1 FROM emp
= COUNT(*)|MAX( pay )+1|1|1_1
> 5|201|1|1

SELECT id, id, name AS id_1 FROM emp WHERE id = 1
= id|id_2|id_1
> 1|1|ann

SELECT d.*, e.id FROM emp e, dept d WHERE e.id = 1 AND d.dept = 30
> 30|law|1

SELECT * EXCEPT (pay, dept) FROM emp WHERE id = 1
= id|name
> 1|ann

SELECT e.* EXCLUDE pay FROM emp e WHERE id = 1
> 1|ann|10

CREATE VIEW nested AS SELECT CAST(ROW(1, ROW('x', 2)) AS ROW<n INT, inner ROW<s VARCHAR, m INT>>) AS r, MAP['k', 7] AS m;

SELECT r.n, r.inner.s, nested.r.INNER.m, (r).inner.m, m.k, m['k'] FROM nested
= n|s|m|m_1|k|m['k']
> 1|x|2|2|7|7

SELECT r.inner.* FROM nested
= s|m
> x|2

SELECT r.n FROM nested r
> 1

SELECT r.inner.s, COUNT(*) FROM nested GROUP BY r.inner.s
> x|1

SELECT r.n FROM nested GROUP BY r
> 1

SELECT r.iner FROM nested
! 1:10: there is no field "iner"; did you mean "inner"?

SELECT id.x FROM emp
! 1:11: INTEGER has no fields

SELECT nmae FROM emp
! 1:8: there is no column "nmae"; did you mean "name"?

SELECT zzz FROM emp
! there is no column "zzz"; choose from "id", "name", "dept", "pay"

SELECT e.nmae FROM emp e
! 1:10: there is no column "nmae"; did you mean "name"?

SELECT emp.id FROM emp e
! 1:8: there is no table "emp"

SELECT id FROM emp WHERE name = "ann"
! (text goes in single quotes)

SELECT 1 FROM epm
! 1:15: there is no table "epm"; did you mean "emp"?

SELECT 1 FROM access.log
! 1:15: a table's name has one part; a file's path goes in single quotes

SELECT dept FROM emp, dept
! 1:8: "dept" is ambiguous: it could be "emp.dept" or "dept.dept"

SELECT 1 FROM emp, emp
! two tables here are called "emp"

SELECT pay * 2 AS twice FROM emp WHERE twice > 1
! 1:40: "twice" is a name that the SELECT gives, which WHERE cannot see

SELECT order FROM emp
! 1:8: expected an expression, but found order; as a name, that word needs double quotes

SELECT UPPPER(name) FROM emp
! 1:8: there is no function "UPPPER"; did you mean "UPPER"?

SELECT *
! * needs a FROM
