"""Files that are not plain lines of text: gzip, a JSON array, Excel and Parquet."""
