-- The tables of the Nexmark queries. Run it before any of them.
CREATE EXTERNAL TABLE events (
  dateTime AS CASE WHEN event_type = 0 THEN person.dateTime WHEN event_type = 1 THEN auction.dateTime ELSE bid.dateTime END,
  WATERMARK FOR dateTime AS dateTime - INTERVAL '4' SECOND
) TYPE nexmark TBLPROPERTIES '{"events": 10000000, "events_per_second": 100000, "follow": true}';

CREATE VIEW person AS
SELECT person.id, person.name, person.emailAddress, person.creditCard, person.city, person.state, dateTime, person.extra
FROM events WHERE event_type = 0;

CREATE VIEW auction AS
SELECT auction.id, auction.itemName, auction.description, auction.initialBid, auction.reserve, dateTime,
       auction.expires, auction.seller, auction.category, auction.extra
FROM events WHERE event_type = 1;

CREATE VIEW bid AS
SELECT bid.auction, bid.bidder, bid.price, bid.channel, bid.url, dateTime, bid.extra
FROM events WHERE event_type = 2;

-- For q13: seq 0 9999 | sed 's/.*/&,&/' > side_input.csv
CREATE EXTERNAL TABLE side_input ("key" BIGINT, "value" VARCHAR)
TYPE text LOCATION 'side_input.csv' TBLPROPERTIES '{"header": false, "follow": false}';

CREATE EXTERNAL TABLE discard TYPE blackhole;
