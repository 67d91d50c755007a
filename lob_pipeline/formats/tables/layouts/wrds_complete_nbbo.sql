-- NYSE Daily TAQ from WRDS: the national best bid and offer (complete_nbbo), whose sizes are shares.
WITH quotes AS (FROM source UNION ALL BY NAME SELECT NULL AS sym_suffix WHERE false)
SELECT
    date,
    time_m AS time,
    concat_ws('.', trim(sym_root), nullif(trim(sym_suffix::VARCHAR), '')) AS symbol,
    'consolidated' AS venue,
    best_ask AS ask_price,
    best_asksizeshares AS ask_size,
    best_bid AS bid_price,
    best_bidsizeshares AS bid_size
FROM quotes
