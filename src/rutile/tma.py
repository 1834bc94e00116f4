"""Pipelines, and copies of whole tiles by the tensor memory accelerator. These work only in a kernel."""

from rutile.language.tensor.mbarriers import Mbarrier, fence, mbarrier
from rutile.language.tensor.pipelines import Pipeline, pipeline
from rutile.language.tensor.transfers import load, store

__all__ = ["Mbarrier", "Pipeline", "fence", "load", "mbarrier", "pipeline", "store"]
