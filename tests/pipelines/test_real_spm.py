"""Against real SPM. These skip unless it is set up."""

import nibabel as nib
import numpy as np
import pytest

from adnipype.cohort.images import read_labels, read_volume
from adnipype.imaging.resample import resample
from adnipype.imaging.templates import template
from adnipype.imaging.volume import Volume
from adnipype.interfaces import ImportNormalization, Normalize, PrepareForSPM, WriteFDGTemplate
from adnipype.interfaces.handover import load_warp
from adnipype.interfaces.spm.session import SPMError
from adnipype.simulate import draw_person, scan_pet
from adnipype.workflows import init_pet_wf, init_t1_wf

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("real_spm")]


def test_our_field_gives_the_image_that_spm_writes(awkward):
    scan, folder = scan_pet(draw_person(1)).image, str(awkward)
    nib.save(nib.Nifti1Image(scan.data.astype(np.float32), scan.affine), awkward / "pet.nii.gz")
    copy = PrepareForSPM(in_file=awkward / "pet.nii.gz", modality="pet").run(cwd=folder).outputs
    fdg = WriteFDGTemplate().run(cwd=folder).outputs.template_file
    made = Normalize(source=copy.out_file, template=fdg, nonlinear_iterations=3).run(cwd=folder).outputs
    convert = ImportNormalization(
        parameter_file=made.normalization_parameters, template_file=fdg, source_file=copy.out_file, pose=copy.pose
    )
    theirs = read_volume(made.normalized_source)
    ours = load_warp(convert.run(cwd=folder).outputs.xfm_file).pull(scan, theirs.grid)
    brain = resample(template("brain"), theirs.grid).data > 0.5
    assert np.nanmean(np.abs(ours.data - theirs.data)[brain]) < 0.005 * np.nanmean(theirs.data[brain])


def test_moving_frames_are_realigned_and_coregistered(heads, run, awkward):
    fdg = template("fdg")
    nod = nib.affines.from_matvec(nib.eulerangles.euler2mat(x=0.08), [3, -5, 4])
    frames = [resample(Volume(fdg.data, nod @ fdg.affine), fdg.grid).data, fdg.data]
    nib.save(nib.Nifti1Image(np.stack(frames, -1), heads.moves["pet"] @ fdg.affine), awkward / "moving.nii.gz")
    t1 = {"t1_file": heads.t1, "t1_xfm": heads.true_t1_xfm(awkward / "t1_xfm.nii.gz")}
    result = run(init_pet_wf(engine="spm", via_t1=True), awkward, in_file=str(awkward / "moving.nii.gz"), **t1)

    brain = resample(template("brain"), fdg.grid).data > 0.5
    error = np.abs(read_volume(result.made("average").out_file).data - fdg.data)[brain].mean()
    assert error < 0.15 * np.abs(np.mean(frames, axis=0) - fdg.data)[brain].mean()
    assert heads.miss_mm(result.made("register").xfm_file, "pet") < 1


def test_an_error_inside_spm_is_raised(tmp_path):
    nib.save(nib.Nifti1Image(np.zeros((9, 9, 9), np.float32), np.eye(4)), tmp_path / "blank.nii")
    (tmp_path / "broken_sn.mat").write_text("no parameters")
    job = Normalize(jobtype="write", apply_to_files=tmp_path / "blank.nii", parameter_file=tmp_path / "broken_sn.mat")
    with pytest.raises(SPMError, match=r"exit status [1-9]\d*\): .*load"):
        job.run(cwd=str(tmp_path))


def test_segment_finds_the_phantoms_tissues(reference_data, run, awkward):
    workflow = init_t1_wf(engine="spm")
    workflow.get_node("spm_segment").inputs.sampling_distance = 5  # for speed
    result = run(workflow, awkward, in_file=str(reference_data / "heads" / "phantom_T1w.nii.gz"))
    found, truth = read_labels(result.made("export").dseg), read_labels(reference_data / "heads/phantom_tissues.nii.gz")
    np.testing.assert_allclose(found.affine, truth.affine, atol=1e-3)
    for tissue in (1, 2):
        a, b = found.data == tissue, truth.data == tissue
        assert 2 * (a & b).sum() / (a.sum() + b.sum()) > 0.85
    assert not any("SPM" in reason for reason in result.qc["reasons"])
