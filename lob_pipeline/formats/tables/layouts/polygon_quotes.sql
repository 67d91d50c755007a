-- Polygon (Massive) flat files: the national best bid and offer (quotes_v1). Sizes are shares.
SELECT
    from_epoch_ns(sip_timestamp) AS time,
    regexp_replace(ticker, '([a-z])', '.\1') AS symbol,  -- the preferred share BCpC is not the stock BCPC
    'consolidated' AS venue,
    sequence_number AS sequence,
    ask_price,
    ask_size,
    bid_price,
    bid_size
FROM source
