-- Tardis: quotes and book_ticker.
SELECT
    from_epoch_ns(try_cast(timestamp AS BIGINT) * 1000) AS time,
    translate(symbol::VARCHAR, '/_:', '---') AS symbol,
    exchange AS venue,
    ask_price,
    ask_amount AS ask_size,
    bid_price,
    bid_amount AS bid_size,
    local_timestamp  -- only Tardis's files have this column
FROM source
