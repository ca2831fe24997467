-- The bids of each bidder in each 10 seconds by the clock.
SELECT bidder, COUNT(*) AS bid_count,
       TUMBLE_START(p_time, INTERVAL '10' SECOND) AS starttime, TUMBLE_END(p_time, INTERVAL '10' SECOND) AS endtime
FROM (SELECT *, PROCTIME() AS p_time FROM bid) AS B
GROUP BY bidder, TUMBLE(p_time, INTERVAL '10' SECOND);
