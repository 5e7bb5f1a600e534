"""Nipype workflows for research on computer-aided diagnosis of Alzheimer's disease."""

from adnipype.lazy import exports

__version__ = "0.1.0"

__all__, __getattr__ = exports(
    __name__,
    **{
        "api.evaluate": ["evaluate"],
        "api.inspect": ["inspect"],
        "api.predict": ["predict"],
        "api.run": ["run"],
        "errors": ["InputError"],
        "imaging.compactness": ["discrete_compactness"],
        "learning.estimators": ["FactorLoadings", "TTestSelector"],
        "learning.storage": ["load_model"],
    },
)
