-- Tardis: trades.
SELECT
    from_epoch_ns(try_cast(timestamp AS BIGINT) * 1000) AS time,
    translate(symbol::VARCHAR, '/_:', '---') AS symbol,
    exchange AS venue,
    price,
    amount AS size,
    CASE side WHEN 'sell' THEN 1 WHEN 'buy' THEN -1 END AS direction,  -- `side` is the aggressor's
    CASE WHEN side IN ('bid', 'ask') THEN error('incremental_book_L2 is not read. Use book_snapshot_25') END AS dropped,
    local_timestamp  -- only Tardis's files have this column
FROM source
