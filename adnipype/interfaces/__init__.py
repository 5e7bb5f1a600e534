"""Nipype interfaces, each around one function or estimator."""

import os

from adnipype.lazy import exports

# Otherwise Nipype asks a version server for news whenever an interface is built.
os.environ.setdefault("NIPYPE_NO_ET", "1")

__all__, __getattr__ = exports(
    __name__,
    compactness=["MeasureCompactness"],
    evaluation=["BuildModels", "PublishResults", "Replicate", "Validate"],
    features=["ExtractFactorLoadings", "SelectVoxels"],
    pet=["AverageFrames", "CheckPET", "RegisterPET", "RegisterPETViaT1", "ScalePET"],
    predict=["Classify", "PublishPredictions", "RemoveSiteEffects"],
    probabilities=["LabelTissues"],
    report=["WriteReport"],
    sink=["SaveOutputs"],
    t1=["CheckT1", "CorrectBias", "ExportTissues", "LabelStructures", "RegisterT1", "SegmentTissues", "WarpPriors"],
    **{
        "spm.pet": [
            "AverageRealigned",
            "ImportCoregistration",
            "ImportNormalization",
            "SplitFrames",
            "WriteFDGTemplate",
        ],
        "spm.prepare": ["PrepareForSPM"],
        "spm.stock": ["Coregister", "NewSegment", "Normalize", "Realign"],
        "spm.t1": ["CheckSPM", "ImportDeformation", "ImportTissues", "WarpSPMPriors"],
    },
)
