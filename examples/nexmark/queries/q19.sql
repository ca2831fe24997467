-- Each auction's 10 highest bids.
SELECT *
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC) AS rank_number FROM bid) AS B
WHERE rank_number <= 10;
