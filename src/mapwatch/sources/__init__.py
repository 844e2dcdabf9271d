"""From logs and qrels, as users keep them, to clean searches and grades.

With Spark: `files` opens a location, `packed_files` holds it to the limits, `columns` picks and
types our columns, `logs` selects a day, and `ubi` does so for OpenSearch's records.
Without it: `rows` cleans, `floods` and `offsets` settle clicks and ranks, `join` brings each
search's pages and clicks together, `bots` drops what no person did, `defaults` sets apart what was
sorted or filtered, and `searches` resolves the rest into lists with feedback.
`qrels` yields one grade for each judged pair.
"""
