-- Polygon (Massive) flat files: trades (trades_v1).
SELECT
    from_epoch_ns(sip_timestamp) AS time,
    regexp_replace(ticker, '([a-z])', '.\1') AS symbol,  -- the preferred share BCpC is not the stock BCPC
    exchange AS venue,
    price,
    size,
    CASE WHEN try_cast(correction AS INTEGER) <> 0 THEN 'corrected_trade'
         WHEN try_cast(exchange AS INTEGER) = 4 THEN 'off_exchange'
         -- Average price, late, auction, official, contingent, or with special settlement.
         WHEN list_has_any(
             regexp_extract_all(conditions::VARCHAR, '\d+')::INTEGER[],
             [2, 5, 7, 8, 9, 10, 13, 15, 16, 17, 18, 19, 20, 21, 22, 25, 28, 29, 30, 31, 32, 33, 38, 52, 53]
         ) THEN 'sale_condition' END AS dropped
FROM source
