"""PySpark's worker daemon, for embedded Spark, less two fixed costs.

Spark puts its own zipped copy of PySpark first on the path. Workers then compile it afresh, and
every task re-reads the archives' directories, which takes longer than a small night's work.
"""

import sys

if __name__ == "__main__":
    sys.path[:] = [entry for entry in sys.path if not entry.endswith((".zip", ".jar"))]
    sys.path_importer_cache.clear()

    from pyspark import daemon

    daemon.manager()
