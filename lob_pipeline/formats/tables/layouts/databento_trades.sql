-- Databento CSV: the trades of MBP-10, MBP-1, TBBO and trades.
SELECT
    databento_time(ts_event, ts_recv, flags) AS time,
    symbol,
    databento_venue(publisher_id) AS venue,
    databento_price(price) AS price,
    size,
    CASE side WHEN 'A' THEN 1 WHEN 'B' THEN -1 END AS direction,  -- `side` is the aggressor's
    -- A feed of orders gives no side for hidden and auction trades. A feed of best quotes (flag 64) may give none.
    CASE WHEN side = 'N' AND try_cast(flags AS INTEGER) & 64 = 0 THEN 'hidden_or_auction' END AS dropped
FROM source
WHERE action = 'T'
