-- The queries and views that read the same in Spark's SQL and in Flink's.
-- A join's result may have only one column of event time. Adding no seconds to the other makes it a plain timestamp.

-- name: valid_bid
-- The bids made while their auction was open. No auction lasts a second, which bounds the join's state.
-- Given `b.ts >= a.ts`, Spark would try to derive a bound from that too, and log a stack trace in every batch.
SELECT a.id, a.item, a.description, a.initial_bid, a.reserve, a.ts AS opened, a.expires, a.seller, a.category,
       a.extra AS auction_extra, b.bidder, b.price, b.ts + INTERVAL '0' SECOND AS bid_at, b.extra AS bid_extra
FROM expiring_auction a JOIN timed_bid b
  ON b.auction = a.id AND b.ts BETWEEN a.expires - INTERVAL '1' SECOND AND a.expires AND greatest(a.ts, b.ts) = b.ts

-- name: q0
SELECT auction, bidder, price, ts, extra FROM bid

-- name: q1
SELECT auction, bidder, price * 0.908 AS euros, ts, extra FROM bid

-- name: q2
SELECT auction, price FROM bid WHERE auction % 123 = 0

-- name: q3
SELECT p.name, p.city, p.state, a.id
FROM auction a JOIN person p ON p.id = a.seller
WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA')

-- name: q10
SELECT auction, bidder, price, ts, extra,
       CAST(CAST(ts AS DATE) AS STRING) AS bid_day, 100 * hour(ts) + minute(ts) AS bid_minute
FROM bid

-- name: q14
SELECT auction, bidder, price * 0.908 AS euros, ts, extra,
       CASE WHEN hour(ts) BETWEEN 8 AND 18 THEN 'day' WHEN hour(ts) IN (7, 19) THEN 'other' ELSE 'night' END AS daytime,
       char_length(extra) - char_length(replace(extra, 'c', '')) AS letters_c
FROM bid
WHERE price * 0.908 > 1000000 AND price * 0.908 < 50000000

-- name: graded_bid
SELECT auction, bidder, price, channel, ts, CAST(ts AS DATE) AS bid_day,
       price < 10000 AS is_low, price >= 10000 AND price < 1000000 AS is_middle, price >= 1000000 AS is_high
FROM bid

-- name: q17
SELECT auction, bid_day, count(*) AS bids, count(*) FILTER (WHERE is_low) AS low_bids,
       count(*) FILTER (WHERE is_middle) AS middle_bids, count(*) FILTER (WHERE is_high) AS high_bids,
       min(price) AS lowest, max(price) AS highest, avg(CAST(price AS DOUBLE)) AS average, sum(price) AS total
FROM graded_bid
GROUP BY auction, bid_day

-- name: q20
-- Every bid is within a second of its auction's opening. The bound lets the join evict.
SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.ts, b.extra, a.item, a.description, a.initial_bid, a.reserve,
       a.ts + INTERVAL '0' SECOND AS opened, a.expires, a.seller, a.category, a.extra AS auction_extra
FROM timed_bid b JOIN timed_auction a ON b.auction = a.id AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' SECOND
WHERE a.category = 10

-- name: q21
SELECT * FROM (
  SELECT auction, bidder, price, channel,
         CASE lower(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
           ELSE regexp_extract(url, '[?&]channel_id=([^&]*)', 1) END AS channel_id
  FROM bid)
WHERE channel_id <> ''
