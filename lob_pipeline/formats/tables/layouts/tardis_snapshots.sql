-- Tardis: book_snapshot_5 and book_snapshot_25.
SELECT
    from_epoch_ns(try_cast(timestamp AS BIGINT) * 1000) AS time,
    translate(symbol::VARCHAR, '/_:', '---') AS symbol,
    exchange AS venue,
    COLUMNS('^(ask|bid)s\[(\d)\]\.price$') AS '\1_price_\2',
    COLUMNS('^(ask|bid)s\[(\d)\]\.amount$') AS '\1_size_\2'
FROM source
