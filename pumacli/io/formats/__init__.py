"""CSV, JSON Lines, Parquet and Excel, as tables whose cells have no meaning yet."""
