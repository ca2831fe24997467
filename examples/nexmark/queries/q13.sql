-- Every bid, with a value that is looked up in a file.
SELECT B.auction, B.bidder, B.price, B.dateTime, S."value"
FROM (SELECT *, PROCTIME() AS p_time FROM bid) AS B
JOIN side_input FOR SYSTEM_TIME AS OF B.p_time AS S ON MOD(B.auction, 10000) = S."key";
