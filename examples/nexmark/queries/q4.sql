-- The average winning price in each category, rounded down.
SELECT category, SUM(winning) / COUNT(*) AS average
FROM (
  SELECT A.category, MAX(B.price) AS winning
  FROM auction AS A JOIN bid AS B ON A.id = B.auction AND B.dateTime BETWEEN A.dateTime AND A.expires
  GROUP BY A.id, A.category
) AS Q
GROUP BY category;
