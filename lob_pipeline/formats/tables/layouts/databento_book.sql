-- Databento CSV: the book of MBP-10, MBP-1 and TBBO. A trade's record has the book from before the trade, so the
-- trades are read apart, by databento_trades.sql, and each takes the last book of its time.
SELECT
    databento_time(ts_event, ts_recv, flags) AS time,
    symbol,
    databento_venue(publisher_id) AS venue,
    databento_price(COLUMNS('^(ask|bid)_px_0(\d)$')) AS '\1_price_\2',
    COLUMNS('^(ask|bid)_sz_0(\d)$') AS '\1_size_\2'
FROM source
