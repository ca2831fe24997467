CREATE VIEW emp (id, name, dept, pay) AS VALUES
  (1, 'ann', 10, 100), (2, 'bo', 10, 200), (3, 'cy', 20, 200), (4, 'di', NULL, 50), (5, 'ed', 20, NULL);
CREATE VIEW dept (dept, title) AS VALUES (10, 'ops'), (20, 'dev'), (30, 'law');
CREATE VIEW a (x) AS VALUES (1), (1), (1), (2), (NULL), (NULL);
CREATE VIEW b (x) AS VALUES (1), (3), (NULL);
