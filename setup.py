from setuptools import find_packages, setup

setup(
    name="rulesift",
    version="0.1.0",
    description="Exact association rules from transaction logs of any size, on Spark",
    python_requires=">=3.10",
    package_dir={"": "lib"},
    packages=find_packages("lib"),
    package_data={"rulesift": ["py.typed", "report/templates/*", "commands/*.properties"]},
    entry_points={"console_scripts": ["rulesift = rulesift.commands.cli:main"]},
    install_requires=[
        "click>=8.1",
        "fsspec>=2023.1",
        "jinja2>=3.1",
        "numba>=0.59",
        "numpy>=1.24",
        "pandas>=2.0,<3",
        "pyarrow>=14",
        "pyspark>=3.5,<5",
        "rich>=13",
        "scikit-learn>=1.3",
        "scipy>=1.10",
        "tomli>=2",
    ],
    extras_require={
        "connect": ["pyspark[connect]"],
        "test": [
            "chispa",
            "hypothesis",
            "mlxtend",
            "mypy",
            "pyspark[connect]",
            "pytest",
            "ruff",
        ],
        "benchmark": ["psutil", "pyfim"],
    },
)
