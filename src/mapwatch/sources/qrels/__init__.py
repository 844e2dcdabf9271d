"""Editorial judgments, as one grade for each query and document.

    locations --bytes--> formats --Sheet of text--> judgments --rows--> settle

Only `locations` needs Spark. `formats` hands a file to `delimited`, `workbook`, `records`, `typed`
or `trec`, which find our columns by `headers`. `judgments` types the `cells` and looks up `topics`.
`scale` holds the grades to `min_grade` and `grade_scale`, and `archive` measures a workbook.
Judgments are few and costly, so one that cannot be read stops the run.
"""

from mapwatch.sources.qrels.formats import File
from mapwatch.sources.qrels.judgments import parse_qrels
from mapwatch.sources.qrels.settle import NO_GRADES, settle_grades

__all__ = ["NO_GRADES", "File", "parse_qrels", "settle_grades"]
