"""The plain job in one process with no Spark: about the least that one machine needs for it."""

import sys
from pathlib import Path

import duckdb

folder, date, memory = sys.argv[1:]
duckdb.sql(f"""
SET enable_progress_bar = false;
SET memory_limit = '{memory}b';
SET temp_directory = '{folder}/duckdb-spill';
CREATE VIEW pages AS FROM '{folder}/logs/impressions/date={date}/*.parquet';
CREATE VIEW clicks AS SELECT DISTINCT search_id, doc_id
    FROM '{folder}/logs/clicks/date={date}/*.parquet';

CREATE TABLE shown AS
SELECT p.*, (c.doc_id IS NOT NULL)::int AS clicked
FROM (SELECT search_id, query, device, unnest(doc_ids) AS doc_id,
             generate_subscripts(doc_ids, 1) AS rank FROM pages) p
LEFT JOIN clicks c USING (search_id, doc_id);

CREATE TABLE labels AS
SELECT *, coalesce(grade >= 1, clicks >= 2 AND clicks >= expected) AS relevant
FROM (SELECT query, doc_id, sum(clicked)::bigint AS clicks, sum(rate) AS expected
      FROM shown JOIN (SELECT rank, avg(clicked) AS rate FROM shown GROUP BY ALL) USING (rank)
      GROUP BY ALL)
FULL JOIN '{folder}/qrels.csv' USING (query, doc_id);

CREATE TABLE query_ap AS
WITH relevant AS (SELECT query, doc_id FROM labels WHERE relevant),
hits AS (SELECT query, device, row_number() OVER (PARTITION BY search_id ORDER BY rank) / rank AS p
         FROM shown JOIN relevant USING (query, doc_id)),
traffic AS (SELECT query, device, count(*) AS searches,
                   sum(count(*)) OVER (PARTITION BY query) AS busy
            FROM pages GROUP BY query, device)
SELECT query, device, coalesce(total, 0) / searches / size AS ap,
       CASE WHEN busy > 1000 THEN 'head' WHEN busy > 5 THEN 'torso' ELSE 'tail' END AS frequency
FROM traffic
JOIN (SELECT query, count(*) AS size FROM relevant GROUP BY ALL) USING (query)
LEFT JOIN (SELECT query, device, sum(p) AS total FROM hits GROUP BY ALL) USING (query, device);

CREATE TABLE map_daily AS
SELECT frequency, device, avg(ap) AS map FROM query_ap GROUP BY CUBE (frequency, device);
""")
Path(folder, "duckdb").mkdir(exist_ok=True)
for name in ("labels", "query_ap", "map_daily"):
    duckdb.table(name).write_parquet(f"{folder}/duckdb/{name}.parquet")
