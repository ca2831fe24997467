CREATE EXTERNAL TABLE events (
  ts AS COALESCE(person.dateTime, auction.dateTime, bid.dateTime),
  WATERMARK FOR ts AS ts - INTERVAL '0.1' SECOND
) TYPE nexmark TBLPROPERTIES '{"events": 300, "events_per_second": 300, "paced": true}';
CREATE VIEW bid AS SELECT bid.auction, bid.bidder, bid.price, bid.channel, ts FROM events WHERE event_type = 2;
CREATE VIEW auction AS SELECT auction.id, auction.category, ts FROM events WHERE event_type = 1;

INSERT INTO 'out/updating.csv'
SELECT MOD(auction, 3), COUNT(*), SUM(price * 0.5), AVG(price), MAX(channel), COUNT(DISTINCT bidder), COUNT(DISTINCT channel)
FROM bid GROUP BY MOD(auction, 3);

INSERT INTO 'out/retracting.csv'
SELECT MAX(n), SUM(n * 1e0), MEDIAN(n) FROM (SELECT COUNT(*) AS n FROM bid GROUP BY auction);

INSERT INTO 'out/hop.csv'
SELECT window_end, MIN(price), COUNT(DISTINCT auction)
FROM TABLE(HOP(TABLE bid, DESCRIPTOR(ts), INTERVAL '0.2' SECOND, INTERVAL '0.6' SECOND)) GROUP BY window_end;

INSERT INTO 'out/session.csv'
SELECT bidder, COUNT(*) FROM bid GROUP BY bidder, SESSION(ts, INTERVAL '0.1' SECOND);

INSERT INTO 'out/outer.csv'
SELECT price, category FROM bid LEFT JOIN auction ON auction = id;

INSERT INTO 'out/interval.csv'
SELECT price, category FROM bid b JOIN auction a ON auction = id AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '0.4' SECOND;

INSERT INTO 'out/lookup.csv'
SELECT price, name FROM bid JOIN (VALUES (0, 'even'), (1, 'odd')) AS names(n, name) ON MOD(price, 2) = n;

INSERT INTO 'out/top.csv'
SELECT auction, price FROM bid QUALIFY ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC) <= 2;

INSERT INTO 'out/running.csv'
SELECT auction, SUM(price) OVER (PARTITION BY auction ORDER BY ts) FROM bid;
