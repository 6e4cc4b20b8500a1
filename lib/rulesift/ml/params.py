"""Declaring the params of a pyspark.ml stage."""

from typing import Any

from pyspark.ml.param import Param, Params


def param(name: str, doc: str, converter: Any) -> Param:
    return Param(Params._dummy(), name, doc, typeConverter=converter)
