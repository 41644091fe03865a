-- The queries that Headrace and Spark run, besides those of common.sql.
-- A stream has no ranking functions and no exact count of distinct values, so the best row is the least or greatest
-- struct, and distinct values are collected. Ties go by time and then by the random `extra`, so there is one answer.

-- name: sale
SELECT window, id, seller, category, max(expires + INTERVAL '0' SECOND) AS closed, max(price) AS price
FROM valid_bid
GROUP BY window(expires, '10 seconds'), id, seller, category

-- name: q4
SELECT window.start AS period_start, category, avg(price) AS average FROM sale GROUP BY window, category

-- name: q5
SELECT period_start, best.auction, best.bids FROM (
  SELECT window.start AS period_start, max(struct(bids, auction)) AS best
  FROM (SELECT window, auction, count(*) AS bids FROM timed_bid GROUP BY window(ts, '10 seconds', '2 seconds'), auction)
  GROUP BY window)

-- name: q6
SELECT seller, aggregate(latest, 0L, (total, sale) -> total + sale.price) / size(latest) AS average FROM (
  SELECT seller, slice(sort_array(collect_list(struct(closed, id, price)), false), 1, 10) AS latest
  FROM sale
  GROUP BY window(window, '1 day'), seller)

-- name: q7
SELECT best.auction, best.bidder, -best.negated_price AS price, best.ts, best.extra FROM (
  SELECT min(struct(-price AS negated_price, ts, extra, auction, bidder)) AS best
  FROM timed_bid
  GROUP BY window(ts, '10 seconds'))

-- name: q8
SELECT p.id, p.name, p.window.start AS period_start
FROM (SELECT window, id, name FROM timed_person GROUP BY window(ts, '10 seconds'), id, name) p
JOIN (SELECT window, seller FROM timed_auction GROUP BY window(ts, '10 seconds'), seller) a
  ON a.seller = p.id AND a.window = p.window

-- name: q9
SELECT id, best.item, best.description, best.initial_bid, best.reserve, best.opened, best.expires, best.seller,
       best.category, best.auction_extra, best.bidder, -best.negated_price AS price, best.bid_at, best.bid_extra
FROM (
  SELECT id, min(struct(-price AS negated_price, bid_at, bid_extra, bidder, item, description, initial_bid, reserve,
                        opened, expires, seller, category, auction_extra)) AS best
  FROM valid_bid
  GROUP BY window(expires, '10 seconds'), id)

-- name: q11
SELECT bidder, count(*) AS bids, session_window.start AS opened, session_window.end AS closed
FROM timed_bid
GROUP BY session_window(ts, '10 seconds'), bidder

-- name: q12
SELECT bidder, window.start AS period_start, count(*) AS bids
FROM (SELECT bidder, current_timestamp() AS seen FROM bid)
GROUP BY window(seen, '10 seconds'), bidder

-- name: q13
SELECT b.auction, b.bidder, b.price, b.ts, s.label FROM bid b JOIN side_input s ON s.id = b.auction % 10000

-- name: q15
SELECT bid_day,
       count(*) AS bids, count(*) FILTER (WHERE is_low) AS low_bids,
       count(*) FILTER (WHERE is_middle) AS middle_bids, count(*) FILTER (WHERE is_high) AS high_bids,
       size(collect_set(bidder)) AS bidders,
       size(collect_set(bidder) FILTER (WHERE is_low)) AS low_bidders,
       size(collect_set(bidder) FILTER (WHERE is_middle)) AS middle_bidders,
       size(collect_set(bidder) FILTER (WHERE is_high)) AS high_bidders,
       size(collect_set(auction)) AS auctions,
       size(collect_set(auction) FILTER (WHERE is_low)) AS low_auctions,
       size(collect_set(auction) FILTER (WHERE is_middle)) AS middle_auctions,
       size(collect_set(auction) FILTER (WHERE is_high)) AS high_auctions
FROM graded_bid
GROUP BY bid_day

-- name: q16
SELECT channel, bid_day, max(100 * hour(ts) + minute(ts)) AS last_minute,
       count(*) AS bids, count(*) FILTER (WHERE is_low) AS low_bids,
       count(*) FILTER (WHERE is_middle) AS middle_bids, count(*) FILTER (WHERE is_high) AS high_bids,
       size(collect_set(bidder)) AS bidders,
       size(collect_set(bidder) FILTER (WHERE is_low)) AS low_bidders,
       size(collect_set(bidder) FILTER (WHERE is_middle)) AS middle_bidders,
       size(collect_set(bidder) FILTER (WHERE is_high)) AS high_bidders,
       size(collect_set(auction)) AS auctions,
       size(collect_set(auction) FILTER (WHERE is_low)) AS low_auctions,
       size(collect_set(auction) FILTER (WHERE is_middle)) AS middle_auctions,
       size(collect_set(auction) FILTER (WHERE is_high)) AS high_auctions
FROM graded_bid
GROUP BY channel, bid_day

-- name: q18
SELECT auction, bidder, latest.* FROM (
  SELECT auction, bidder, max(struct(ts, extra, price, channel, url)) AS latest FROM bid GROUP BY bidder, auction)

-- name: q19
SELECT auction, position + 1 AS place, best.bidder, -best.negated_price AS price, best.channel, best.url, best.ts,
       best.extra
FROM (
  SELECT auction, collect_list(struct(-price AS negated_price, ts, extra, bidder, channel, url)) AS bids
  FROM bid
  GROUP BY auction)
LATERAL VIEW posexplode(slice(sort_array(bids), 1, 10)) AS position, best

-- name: q22
SELECT auction, bidder, price, channel,
       split_part(url, '/', 4) AS folder1, split_part(url, '/', 5) AS folder2, split_part(url, '/', 6) AS folder3
FROM bid
