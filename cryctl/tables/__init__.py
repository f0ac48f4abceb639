"""Table input and output: CSV, TSV, Parquet, ARFF and Excel workbooks."""
