import os
from pathlib import Path

from setuptools import find_packages, setup

# Exact, because a Spark patch release can break Delta. spark/ivy.xml names the same pair.
SPARK = ["pyspark==4.3.0", "delta-spark==4.5.0"]
TEST = [
    "aiosmtpd",
    "duckdb",
    "ipykernel",
    "markdown-it-py",
    "nbclient",
    "playwright",
    "psutil",
    "pytest",
    "pytrec-eval-terrier",
    "xlsxwriter",
]

setup(
    name="mapwatch",
    version="0.1.0",
    description="Nightly search-quality monitoring: MAP from logs and qrels, as Delta tables",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.14",
    package_dir={"": "src"},
    packages=find_packages("src"),
    package_data={
        "mapwatch": ["py.typed", "quality/suites/*.yaml", "report/templates/*", "spark/*.xml"]
    },
    entry_points={"console_scripts": ["mapwatch = mapwatch.cli:main"]},
    # `make test-lowest` runs the tests on these lower bounds.
    install_requires=[
        *([] if os.environ.get("MAPWATCH_SPARK") == "provided" else SPARK),
        "great-expectations>=1.25,<1.26",
        "deltalake>=1.8,<2",
        "apprise>=2.5,<3",
        "prometheus-client>=0.27",
        "jinja2>=3.1",
        "numpy>=2.3.3,<3",
        "pandas>=3,<4",
        "pyarrow>=22",
        "scipy>=1.16.1",
        "platformdirs>=4",
        "pydantic>=2.13,<3",
        "python-calamine>=0.12",
        "requests>=2.32",
        "rich>=13",
        "ruamel.yaml>=0.18",
        "typer>=0.18",
        "tzdata>=2022.7",
        "ua-parser[regex]>=1,<2",
        "urllib3>=2",
    ],
    extras_require={"test": TEST, "dev": [*TEST, "build", "import-linter", "mypy", "ruff", "uv"]},
)
