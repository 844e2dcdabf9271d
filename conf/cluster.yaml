# For spark-submit, with logs and tables on object storage. See docs/operations.md.
warehouse: s3a://example-bucket/mapwatch
catalog: search_quality

impressions:
  path: s3a://example-bucket/logs/impressions/date={date}
  columns:  # Ours on the left, yours on the right.
    search_id: request_id
    doc_ids: response.hits
clicks:
  path: s3a://example-bucket/logs/clicks/date={date}
  columns:
    search_id: request_id
qrels:
  path: s3a://example-bucket/judgments/

timezone: Europe/Berlin
segments: [user_type]

alerts:
  destinations:
    - ${MAPWATCH_ALERT_URL}

spark:
  # Each core has a Python worker outside the heap. See docs/performance.md.
  executor.cores: 4
  executor.memory: 6g
  executor.memoryOverhead: 7g
