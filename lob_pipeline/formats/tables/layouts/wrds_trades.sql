-- NYSE Daily TAQ from WRDS: trades (ctm). Their counter is not that of the quotes, so it is left out.
WITH trades AS (
    FROM source
    -- A download may leave these columns out.
    UNION ALL BY NAME
    SELECT NULL AS sym_suffix, NULL AS tr_scond, NULL AS tr_corr WHERE false
)
SELECT
    date,
    time_m AS time,
    concat_ws('.', trim(sym_root), nullif(trim(sym_suffix::VARCHAR), '')) AS symbol,
    ex AS venue,
    price,
    size,
    CASE WHEN try_cast(tr_corr AS INTEGER) <> 0 THEN 'corrected_trade'
         WHEN ex = 'D' THEN 'off_exchange'
         -- Only these trade against the book at their own time: regular, automatic, sweep, odd lot, extended hours.
         WHEN regexp_matches(tr_scond::VARCHAR, '[^@EFIT ]') THEN 'sale_condition' END AS dropped
FROM trades
