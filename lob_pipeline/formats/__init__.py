"""One reader for each kind of file. Each ends in the columns of `market.schema`."""
