SHOW TABLES
= name|kind
>> a|view
>> b|view
>> dept|view
>> emp|view

DESCRIBE dept
= name|type
>> dept|INTEGER
>> title|VARCHAR

;; DROP VIEW A; DROP VIEW IF EXISTS a; DROP TABLE IF EXISTS t; DROP VIEW emp; SHOW TABLES;
>> b|view
>> dept|view

CREATE OR REPLACE VIEW A AS SELECT 7; CREATE VIEW IF NOT EXISTS a AS SELECT 8; TABLE a
> 7

CREATE VIEW v AS TABLE b; WITH b AS (SELECT 9) SELECT COUNT(*) FROM v
> 3

CREATE VIEW a AS SELECT 1
! 1:13: "a" exists already; use CREATE OR REPLACE

DROP TABLE a
! 1:12: "a" is a view; use DROP VIEW

DROP VIEW epm
! there is no view "epm"; did you mean "emp"?

CREATE VIEW v AS SELECT nope FROM a;
TABLE v
! 1:25: there is no column "nope"

CREATE VIEW v AS TABLE w; CREATE VIEW w AS TABLE v; TABLE v
! the view "v" is defined in terms of itself

INSERT INTO a VALUES (1)
! 1:13: a view cannot be written to

CREATE TABLE t AS SELECT 1
! use CREATE VIEW

CREATE TABLE t (x INT) TYPE nope
! 1:29: there is no table type "nope"

CREATE TABLE t (x INT)
! a table needs a TYPE or a LOCATION

SELCT 1
! 1:1: expected a statement, but found SELCT; did you mean "SELECT"?
