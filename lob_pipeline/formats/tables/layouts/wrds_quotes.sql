-- NYSE Daily TAQ from WRDS: the quotes of each venue (cqm).
WITH quotes AS (
    FROM source
    -- A download may leave these columns out.
    UNION ALL BY NAME
    SELECT NULL AS sym_suffix, NULL AS qu_cond, NULL AS qu_cancel, NULL AS qu_seqnum, NULL AS best_bid WHERE false
)
SELECT
    date,
    time_m AS time,
    concat_ws('.', trim(sym_root), nullif(trim(sym_suffix::VARCHAR), '')) AS symbol,
    ex AS venue,
    qu_seqnum AS sequence,
    -- Sizes were round lots until 2025-11-03. A quote that is not firm, as at the close, leaves the book empty.
    CASE WHEN trim(qu_cond::VARCHAR) NOT IN ('', 'A', 'B', 'H', 'O', 'R', 'W', 'Y') THEN 0
         WHEN as_date(date) < DATE '2025-11-03' THEN 100
         ELSE 1 END AS shares_a_unit,
    ask AS ask_price,
    try_cast(asksiz AS DOUBLE) * shares_a_unit AS ask_size,
    bid AS bid_price,
    try_cast(bidsiz AS DOUBLE) * shares_a_unit AS bid_size,
    CASE WHEN best_bid IS NOT NULL THEN error('nbbom lacks some of the best quotes. Use complete_nbbo or cqm')
         WHEN qu_cancel::VARCHAR = 'B' THEN 'cancelled_quote' END AS dropped
FROM quotes
