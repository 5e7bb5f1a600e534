"""Nipype workflows, and the runner that takes a cohort through them."""

import adnipype.interfaces  # noqa: F401 (it must come before Nipype, whose import can ask a server for news)
from adnipype.lazy import exports

__all__, __getattr__ = exports(
    __name__, cohort=["init_cohort_wf"], pet=["init_pet_wf"], predict=["init_predict_wf"], t1=["init_t1_wf"]
)
