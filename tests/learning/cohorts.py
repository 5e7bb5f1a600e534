"""Simulated matrices and tables, made directly so that they cost almost nothing."""

import nibabel as nb
import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

from adnipype.learning.samples import PAPER_MEASURES, Samples, Voxels

SEVERITY = {"CN": 0, "MCI": 0.5, "AD": 1}


def people(counts, random, visits=1):
    diagnoses = np.repeat(list(counts), list(counts.values()))
    n = len(diagnoses)
    frame = pd.DataFrame(
        {
            "participant_id": [f"sub-{k:04}" for k in random.permutation(n)],
            "diagnosis": diagnoses,
            "age": random.uniform(60, 90, n).round(1),
            "sex": random.choice(["F", "M"], n),
            "site": np.resize(["north", "south", "west"], n),
        }
    )
    frame = frame.loc[frame.index.repeat(visits)].reset_index(drop=True)
    return frame.assign(session_id=[f"ses-{k % visits + 1}" for k in frame.index])


def covariates(scans):
    return pd.DataFrame({"age": scans["age"], "sex": (scans["sex"] == "M").astype(float)})


def measures(counts, effect=0.0, seed=0, visits=1, n_features=20):
    """Correlated measures, of which TL_dc and TR_dc (or the last two) fall with disease. Visits are nearly alike."""
    random = np.random.default_rng(seed)
    scans = people(counts, random, visits)
    n = len(scans) // visits
    X = np.repeat(0.8 * random.normal(size=(n, n_features)) + 0.6 * random.normal(size=(n, 1)), visits, axis=0)
    X += 0.1 * random.normal(size=X.shape)
    X[:, [14, 15] if n_features == 20 else [-2, -1]] -= effect * scans["diagnosis"].map(SEVERITY).to_numpy()[:, None]
    names = PAPER_MEASURES if n_features == 20 else tuple(f"region{k}" for k in range(n_features))
    return Samples("T1w", 0.8 + 0.01 * X, scans, names, covariates=covariates(scans))


def lesion(size):
    """A ball off the centre."""
    offsets = np.indices((size,) * 3).T / size - (0.35, 0.5, 0.55)
    return (np.linalg.norm(offsets, axis=-1) < 0.2).T


def images(counts, effect=0.0, seed=0, visits=1, size=10, margin=1):
    """Smooth images with shared modes of variation and a dark rim. Disease lowers `lesion` by a varying share."""
    random, anatomy = np.random.default_rng(seed), np.random.default_rng(0)
    scans = people(counts, random, visits)

    def field(source, sigma):
        values = gaussian_filter(source.normal(size=(size,) * 3), sigma)
        return values / values.std()

    inside = np.pad(np.ones((size - 2 * margin,) * 3), margin)
    base, modes = 0.72 + 0.07 * field(anatomy, 1.2), np.array([field(anatomy, size / 10) for _ in range(15)])
    rows = []
    for diagnosis in scans["diagnosis"][::visits]:
        own = base + 0.006 * np.tensordot(random.normal(size=15), modes, 1) + 0.025 * field(random, 0.9)
        own *= 1 - effect * SEVERITY[diagnosis] * random.uniform(0.5, 1.5) * lesion(size)
        rows += [(inside * own + 0.005 * random.normal(size=own.shape)).astype(np.float32) for _ in range(visits)]
    voxels = Voxels((size,) * 3, np.diag([4.0, 4, 4, 1]), np.arange(size**3))
    return Samples("pet", np.reshape(rows, (len(rows), -1)), scans, voxels=voxels, covariates=covariates(scans))


def as_table(samples):
    return pd.concat([samples.scans[COLUMNS], pd.DataFrame(samples.X, columns=samples.features)], axis=1)


def as_folder(samples, folder, prefix="", gain=1):
    """The images as files, and the path of their label table."""
    folder.mkdir(parents=True)
    for row, scan in samples.scans.iterrows():
        image = nb.Nifti1Image(gain * samples.X[row].reshape(samples.voxels.shape), samples.voxels.affine)
        image.to_filename(folder / f"{prefix}{scan['participant_id']}_{scan['session_id']}.nii")
    samples.scans[COLUMNS].to_csv(folder.with_suffix(".csv"), index=False)
    return folder.with_suffix(".csv")


COLUMNS = ["participant_id", "session_id", "diagnosis", "age", "sex", "site"]
