-- The queries that Flink runs, besides those of common.sql. Each gives the rows of its namesake in spark.sql.
-- Flink closes every window at the end of its input, so q5, q7 and q11 leave out those of the closing event.

-- name: sale
SELECT window_start, window_end, window_time, id, seller, category, max(expires + INTERVAL '0' SECOND) AS closed,
       max(price) AS price
FROM TUMBLE(TABLE valid_bid, DESCRIPTOR(expires), INTERVAL '10' SECOND)
GROUP BY window_start, window_end, window_time, id, seller, category

-- name: q4
SELECT window_start AS period_start, category, avg(CAST(price AS DOUBLE)) AS average
FROM sale
GROUP BY window_start, window_end, category

-- name: q5
SELECT window_start AS period_start, auction, bids FROM (
  SELECT *, row_number() OVER (PARTITION BY window_start, window_end ORDER BY bids DESC, auction DESC) AS place
  FROM (
    SELECT window_start, window_end, auction, count(*) AS bids
    FROM HOP(TABLE timed_bid, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND)
    GROUP BY window_start, window_end, auction))
WHERE place = 1 AND auction >= 0

-- name: timed_sale
SELECT window_time AS ts, id, seller, closed, price FROM sale

-- name: q6
SELECT seller, avg(CAST(price AS DOUBLE)) AS average FROM (
  SELECT *, row_number() OVER (PARTITION BY window_start, window_end, seller ORDER BY closed DESC, id DESC) AS place
  FROM TUMBLE(TABLE timed_sale, DESCRIPTOR(ts), INTERVAL '1' DAY))
WHERE place <= 10
GROUP BY window_start, window_end, seller

-- name: q7
SELECT auction, bidder, price, ts, extra FROM (
  SELECT auction, bidder, price, ts, extra,
         row_number() OVER (PARTITION BY window_start, window_end ORDER BY price DESC, ts, extra) AS place
  FROM TUMBLE((SELECT auction, bidder, price, ts, extra FROM timed_bid), DESCRIPTOR(ts), INTERVAL '10' SECOND))
WHERE place = 1 AND auction >= 0

-- name: q8
SELECT p.id, p.name, p.window_start AS period_start
FROM (
  SELECT window_start, window_end, id, name
  FROM TUMBLE(TABLE timed_person, DESCRIPTOR(ts), INTERVAL '10' SECOND)
  GROUP BY window_start, window_end, id, name) p
JOIN (
  SELECT window_start, window_end, seller
  FROM TUMBLE(TABLE timed_auction, DESCRIPTOR(ts), INTERVAL '10' SECOND)
  GROUP BY window_start, window_end, seller) a
ON a.seller = p.id AND a.window_start = p.window_start AND a.window_end = p.window_end

-- name: q9
SELECT id, item, description, initial_bid, reserve, opened, expires, seller, category, auction_extra, bidder, price,
       CAST(bid_at AS TIMESTAMP) AS bid_at, bid_extra
FROM (
  SELECT *,
         row_number() OVER (PARTITION BY window_start, window_end, id ORDER BY price DESC, bid_at, bid_extra) AS place
  FROM TUMBLE(TABLE valid_bid, DESCRIPTOR(expires), INTERVAL '10' SECOND))
WHERE place = 1

-- name: bidder_seen
SELECT bidder, ts FROM timed_bid

-- name: q11
SELECT bidder, count(*) AS bids, window_start AS opened, window_end AS closed
FROM SESSION(TABLE bidder_seen PARTITION BY bidder, DESCRIPTOR(ts), INTERVAL '10' SECOND)
GROUP BY window_start, window_end, bidder
HAVING bidder >= 0

-- name: q12
-- A window of processing time that is open when the input ends is never emitted, so this keeps running counts.
SELECT bidder, period_start, count(*) AS bids
FROM (SELECT bidder, unix_timestamp() / 10 * 10 AS period_start FROM bid)
GROUP BY bidder, period_start

-- name: q13
SELECT b.auction, b.bidder, b.price, b.ts, s.label
FROM (SELECT *, auction % 10000 AS side_id, proctime() AS seen FROM bid) b
JOIN side_input FOR SYSTEM_TIME AS OF b.seen s ON s.id = b.side_id

-- name: q15
SELECT bid_day,
       count(*) AS bids, count(*) FILTER (WHERE is_low) AS low_bids,
       count(*) FILTER (WHERE is_middle) AS middle_bids, count(*) FILTER (WHERE is_high) AS high_bids,
       count(DISTINCT bidder) AS bidders,
       count(DISTINCT bidder) FILTER (WHERE is_low) AS low_bidders,
       count(DISTINCT bidder) FILTER (WHERE is_middle) AS middle_bidders,
       count(DISTINCT bidder) FILTER (WHERE is_high) AS high_bidders,
       count(DISTINCT auction) AS auctions,
       count(DISTINCT auction) FILTER (WHERE is_low) AS low_auctions,
       count(DISTINCT auction) FILTER (WHERE is_middle) AS middle_auctions,
       count(DISTINCT auction) FILTER (WHERE is_high) AS high_auctions
FROM graded_bid
GROUP BY bid_day

-- name: q16
SELECT channel, bid_day, max(100 * hour(ts) + minute(ts)) AS last_minute,
       count(*) AS bids, count(*) FILTER (WHERE is_low) AS low_bids,
       count(*) FILTER (WHERE is_middle) AS middle_bids, count(*) FILTER (WHERE is_high) AS high_bids,
       count(DISTINCT bidder) AS bidders,
       count(DISTINCT bidder) FILTER (WHERE is_low) AS low_bidders,
       count(DISTINCT bidder) FILTER (WHERE is_middle) AS middle_bidders,
       count(DISTINCT bidder) FILTER (WHERE is_high) AS high_bidders,
       count(DISTINCT auction) AS auctions,
       count(DISTINCT auction) FILTER (WHERE is_low) AS low_auctions,
       count(DISTINCT auction) FILTER (WHERE is_middle) AS middle_auctions,
       count(DISTINCT auction) FILTER (WHERE is_high) AS high_auctions
FROM graded_bid
GROUP BY channel, bid_day

-- name: q18
SELECT auction, bidder, ts, extra, price, channel, url
FROM (SELECT *, row_number() OVER (PARTITION BY bidder, auction ORDER BY ts DESC, extra DESC) AS place FROM bid)
WHERE place = 1

-- name: q19
SELECT auction, place, bidder, price, channel, url, ts, extra
FROM (SELECT *, row_number() OVER (PARTITION BY auction ORDER BY price DESC, ts, extra) AS place FROM bid)
WHERE place <= 10

-- name: q22
SELECT auction, bidder, price, channel,
       split_index(url, '/', 3) AS folder1, split_index(url, '/', 4) AS folder2, split_index(url, '/', 5) AS folder3
FROM bid
