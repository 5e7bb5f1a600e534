import json

import pytest

from adnipype.cli import main
from adnipype.cohort.study import StudyOptions, read_study, require_usable
from adnipype.errors import InputError

UNIFORM = "Coreg,_Avg,_Std_Img_and_Vox_Siz,_Uniform_Resolution"


def adni(description, image, *, kind="PT", day="2010-01-02", person="999_S_0001", frame=1, ext="nii", prefix=""):
    name = f"{prefix}ADNI_{person}_{kind}_{description}_Br_20110505120000000_{frame}_S800001_I{image}.{ext}"
    return f"ADNI/{person}/{description}/{day}_10_00_00.0/I{image}/{name}"


def kept(root, **options):
    return read_study(root, StudyOptions(**options)).kept


def images(root, **options):
    return [scan.occasion.image_id for scan in kept(root, **options)]


def test_bids_with_clinica_names_and_sessions(tree, table):
    one = "sub-ADNI999S0001"
    root = tree(
        f"{one}/ses-M000/anat/{one}_ses-M000_T1w.nii.gz",
        f"{one}/ses-M000/anat/{one}_ses-M000_FLAIR.nii.gz",
        f"{one}/ses-M000/pet/{one}_ses-M000_trc-18FFDG_rec-coregiso_pet.nii.gz",
        f"{one}/ses-M000/pet/{one}_ses-M000_trc-18FFDG_rec-coregavg_pet.nii.gz",
        f"{one}/ses-M000/pet/{one}_ses-M000_trc-18FAV45_pet.nii.gz",
        f"{one}/ses-M024/pet/{one}_ses-M024_task-rest_acq-fdg_pet.nii.gz",
        f"{one}/ses-M024/pet/{one}_ses-M024_task-rest_acq-av45_pet.nii.gz",
        f"{one}/ses-M036/anat/{one}_ses-M036_T1w.nii.gz",
        f"derivatives/x/{one}/anat/{one}_T1w.nii.gz",
    )
    table("participant_id\tdiagnosis_sc\tage_bl\tsex", f"{one}\tCN\t70\tF", name="study/participants.tsv")
    rows = ["ses-M000\tMCI", "ses-M024\tAD", "ses-M036\tn/a"]
    table("session_id\tdiagnosis", *rows, name=f"study/{one}/{one}_sessions.tsv")
    study = read_study(root)
    assert len(study.scans) == 8
    assert [(scan.prefix.rpartition("_ses-")[2], scan.label.diagnosis, scan.label.age) for scan in study.kept] == [
        ("M000", "MCI", 70),
        ("M000_trc-18FFDG_rec-coregiso", "MCI", 70),
        ("M024_task-rest_acq-fdg", "AD", 72),
        ("M036", "", 73),
    ]
    assert [scan.paired_t1 for scan in study.kept[1:3]] == [study.kept[0].prefix, ""]


def test_a_baseline_diagnosis_does_not_label_later_scans(tree, table):
    root = tree("sub-a/ses-2/anat/sub-a_ses-2_T1w.nii", "sub-a/ses-10/anat/sub-a_ses-10_T1w.nii")
    table("participant_id\tdiagnosis_bl", "sub-a\tCN", name="study/participants.tsv")
    assert [scan.label.diagnosis for scan in kept(root)] == ["CN", ""]


def test_sidecars_are_inherited_and_name_the_tracer(tree):
    root = tree("sub-a/pet/sub-a_pet.nii", "sub-b/pet/sub-b_pet.nii", "sub-tau1/pet/sub-tau1_pet.nii")
    (root / "pet.json").write_text(json.dumps({"TracerName": "FDG", "FrameDuration": [300]}))
    (root / "sub-b/pet/sub-b_pet.json").write_text(json.dumps({"TracerName": "UCB-J"}))
    scans = read_study(root).scans
    assert [scan.excluded for scan in scans] == ["", "the tracer is UCB-J, not FDG", ""]
    assert scans[0].timing == {"FrameDuration": [300]}


def test_a_given_table_overrides_the_data_sets_own(tree, table):
    root = tree("sub-a/anat/sub-a_T1w.nii")
    table("participant_id\tgroup\tage", "sub-a\tarm 1\t66", name="study/participants.tsv")
    label = kept(root, labels=[table("id,dx", "a,AD")])[0].label
    assert (label.diagnosis, label.age) == ("AD", 66)
    with pytest.raises(InputError, match="gives no scan a diagnosis"):
        kept(root, labels=[table("id,dx", "z,AD")])


@pytest.mark.parametrize(
    "description",
    [f"{tracer}_{UNIFORM}" for tracer in ("AV45", "AV45-Early", "FBB", "AV1451", "PIB", "NEWTRACER")]
    + ["ADNI_Brain_PET__Raw_AV45", "ADNI_Tau_PET__Raw", "[BR-DY_CTAC]_Brain"],
)
def test_amyloid_and_tau_are_never_taken_for_fdg(tree, description):
    assert images(tree(adni(description, 1), adni(UNIFORM, 2, day="2012-01-01"))) == ["2"]


def test_the_most_processed_level_is_preferred_unless_overridden(tree):
    root = tree(
        adni("ADNI_Brain_PET__Raw_FDG", 1),
        adni("Co-registered,_Averaged", 2),
        adni(UNIFORM, 3),
        adni(UNIFORM, 3, prefix="w"),
        adni("Coreg,_Avg,_Std_Img_and_Vox_Siz,_Uniform_6mm_Res", 4),
    )
    assert [(scan.occasion.image_id, scan.level, len(scan.files)) for scan in kept(root)] == [("3", "coregiso", 1)]
    assert images(root, prefer=["6mm"]) == ["4"]
    assert all(scan.excluded for scan in read_study(root).scans if scan.level != "coregiso")


def test_mixed_levels_are_announced_and_can_be_refused(tree):
    root = tree(adni(UNIFORM, 1), adni("Co-registered,_Averaged", 2, person="999_S_10002"))
    assert "mix processing levels (1 coregavg, 1 coregiso)" in read_study(root).notices[-1]
    assert images(root, level=["coregiso"]) == ["1"]


def test_one_t1_for_a_visit_and_the_nearest_for_a_pet(tree):
    root = tree(
        adni("MPRAGE", 1, kind="MR", day="2009-12-01"),
        adni("MPR-R__GradWarp__B1_Correction__N3__Scaled", 2, kind="MR", day="2009-12-01"),
        adni("MPR__GradWarp__B1_Correction__N3__Scaled", 3, kind="MR", day="2009-12-10"),
        adni("MPR__GradWarp__B1_Correction__Mask", 4, kind="MR", day="2009-12-10"),
        adni("Axial_PD_T2_FSE", 5, kind="MR", day="2009-12-10"),
        adni("MP-RAGE", 6, kind="MR", day="2010-06-01"),
        adni(UNIFORM, 7, day="2010-01-02"),
        adni(UNIFORM, 8, day="2012-01-02"),
    )
    scans = {scan.occasion.image_id: scan for scan in kept(root)}
    assert sorted(scans) == ["3", "6", "7", "8"]
    assert scans["7"].paired_t1 == "sub-ADNI999S0001/ses-20091210/anat/sub-ADNI999S0001_ses-20091210"
    assert scans["8"].paired_t1 == ""


@pytest.mark.parametrize("ext", ["nii", "dcm", "v"])
def test_the_files_of_one_image_are_one_scan(tree, ext):
    root = tree(*(f"AD/{adni('ADNI_Brain_PET__Raw_FDG', 1, frame=n, ext=ext)}" for n in range(1, 7)))
    assert [len(scan.files) for scan in read_study(root).scans] == [6]


def test_flattened_adni_files_take_their_date_from_the_collection_table(tree, table):
    root = tree(adni(UNIFORM, 900001).rpartition("/")[2])
    collection = table("Image Data ID,Subject,Group,Acq Date", "I900001,999_S_0001,AD,1/2/2010")
    assert kept(root)[0].occasion.date is None
    assert str(kept(root, labels=[collection])[0].occasion.date) == "2010-01-02"


def test_oasis(tree):
    one, two = "disc1/OAS1_9999_MR1", "OAS2_RAW_PART1/OAS2_9999"
    stems = [
        f"{one}/PROCESSED/MPRAGE/SUBJ_111/OAS1_9999_MR1_mpr_n4_anon_sbj_111",
        f"{one}/PROCESSED/MPRAGE/T88_111/OAS1_9999_MR1_mpr_n4_anon_111_t88_masked_gfc",
        f"{one}/FSL_SEG/OAS1_9999_MR1_mpr_n4_anon_111_t88_masked_gfc_fseg",
        f"{one}/RAW/OAS1_9999_MR1_mpr-1_anon",
        *(f"{two}_MR{visit}/RAW/mpr-{run}.nifti" for visit in (1, 2) for run in (1, 2)),
    ]
    root = tree(*(f"{stem}.{ext}" for stem in stems for ext in ("hdr", "img")), "mwrc1OAS1_9998_MR1_mpr_anon.nii.gz")
    assert len(read_study(root).scans) == 9
    assert [scan.path for scan in kept(root)] == [f"{stems[i]}.hdr" for i in (0, 4, 6)]
    assert [scan.prefix.split("/")[-1] for scan in kept(root)] == [
        "sub-OASIS19999_ses-MR1",
        "sub-OASIS29999_ses-MR1",
        "sub-OASIS29999_ses-MR2",
    ]


@pytest.mark.parametrize(
    ("names", "prefixes"),
    [
        (["p01_T1.nii", "p01_fdg.nii.gz", "p01_mask.nii", "p01_av45_pet.nii"], ["sub-p01 anat", "sub-p01 pet"]),
        (["T1/07.mgz", "PET/07.nii", "PET/amyloid/08.nii"], ["sub-07 anat", "sub-07 pet"]),
        (["M01/mprage.nii", "M02/mprage.nii"], ["sub-M01 anat", "sub-M02 anat"]),
        (["p1/bl/t1.nii", "p1/m12/t1.nii"], ["sub-p1_ses-bl anat", "sub-p1_ses-m12 anat"]),
        (["p1_visit1_T1.nii", "p1_2012-03-04_T1.nii"], ["sub-p1_ses-20120304 anat", "sub-p1_ses-visit1 anat"]),
        (["wave1/p1_t1.nii", "wave2/p1_t1.nii"], ["sub-p1_ses-wave1 anat", "sub-p1_ses-wave2 anat"]),
        (["p1_fdg_M00.nii", "p1_T1w_M12.nii"], ["sub-p1_ses-M00 pet", "sub-p1_ses-M12 anat"]),
        (["p1_M06_t1.nii", "p1/M12/t1.nii"], ["sub-p1_ses-M06 anat", "sub-p1_ses-M12 anat"]),
        (["AD/1_t1.nii", "CN/1_t1.nii"], ["sub-AD1 anat", "sub-CN1 anat"]),
        (["fdg_1_T1.nii", "anat/2.nii"], ["sub-1 anat", "sub-2 anat"]),
        (["p1_pet_frame1.nii", "p1_pet_frame2.nii"], ["sub-p1 pet"]),
        (["p1/fdg/1.dcm", "p1/fdg/2.dcm", "p1/ct/1.dcm"], ["sub-p1 pet"]),
        (["Zoë [1] $(x)_T1.nii", "._Zoë_T1.nii"], ["sub-Zoe1x anat"]),
    ],
)
def test_plain_folders(tree, names, prefixes):
    assert [" ".join(scan.prefix.split("/")[:-3:-1]) for scan in kept(tree(*names))] == prefixes


def test_an_image_that_says_what_it_is_beats_one_that_might_be(tree):
    root = tree(*(f"OAS39999_MR_d0123/anat1/sub-OAS39999_ses-d0123_{kind}.nii.gz" for kind in ("FLASH", "T1w")))
    assert [scan.path[-10:] for scan in kept(root)] == ["T1w.nii.gz"]


def test_an_unnamed_image_needs_its_modality_stated(tree):
    root = tree("a.nii", "b_flair.nii")
    with pytest.raises(InputError, match="--modality"):
        require_usable([scan.excluded for scan in read_study(root).scans])
    assert [scan.path for scan in kept(root, modality="T1w")] == ["a.nii"]


def test_a_table_of_paths(tree, table):
    tree("x.nii", "y.nii", "z.nii", "frames/1.nii", "frames/2.nii")
    path = table(
        "subject;modality;path;diagnosis",
        "a;T1;study/x.nii;CN",
        "a;FDG;study/frames;CN",
        "b;AV45;study/y.nii;AD",
        "b;T1;study/gone.nii;AD",
        "c;SPECT;study/z.nii;AD",
    )
    scans = read_study(path).scans
    assert [(scan.modality, len(scan.files), scan.label.diagnosis) for scan in scans[:2]] == [
        ("T1w", 1, "CN"),
        ("pet", 2, "CN"),
    ]
    assert [(scan.excluded or scan.error)[:18] for scan in scans[2:]] == [
        "no such file, or n",
        "the tracer is AV45",
        "the modality SPECT",
    ]


def test_links_are_followed_but_not_in_circles(tree, tmp_path):
    root = tree("a_T1.nii", "../elsewhere/b_T1.nii")
    (root / "linked").symlink_to(tmp_path / "elsewhere")
    (root / "again").symlink_to(root)
    (root / "c_T1.nii").symlink_to(tmp_path / "gone")
    assert [scan.path for scan in read_study(root).scans] == ["a_T1.nii", "linked/b_T1.nii", "c_T1.nii"]


def test_participant_labels(tree):
    root = tree(adni(UNIFORM, 1), adni(UNIFORM, 2, person="999_S_0002"))
    assert (
        images(root, participant_label=["sub-ADNI999S0002"]) == images(root, participant_label=["999_S_0002"]) == ["2"]
    )
    with pytest.raises(InputError, match="no scan belongs to '7'"):
        kept(root, participant_label=["7"])


def test_inspect_lists_five_thousand_scans_whose_files_are_empty(tree, table, capsys):
    people = [f"999_S_{rid:04}" for rid in range(1, 1251)]
    visits = [("bl", "2010-01-02", "MCI"), ("m12", "2011-01-02", "Dementia")]
    kinds = [("PT", UNIFORM), ("MR", "MPRAGE")]
    root = tree(
        *(
            adni(text, 1, kind=kind, day=day, person=who)
            for who in people
            for _, day, _ in visits
            for kind, text in kinds
        )
    )
    labels = table("PTID,VISCODE,EXAMDATE,DX", *(",".join([who, *visit]) for who in people for visit in visits))
    assert main(["inspect", str(root), "--labels", str(labels)]) == 0
    printed = capsys.readouterr()
    header, *rows = (line.split("\t") for line in printed.out.splitlines())
    assert header[:7] == ["participant_id", "session_id", "modality", "path", "diagnosis", "status", "reason"]
    assert len(rows) == 5000
    assert {row[6] for row in rows} == {""}
    assert "pet: 2500 scans of 1250 people (1250 AD, 1250 MCI)" in printed.err


@pytest.mark.parametrize(
    ("names", "people"),
    [
        (["AD/1/t1.nii", "CN/1/pet.nii"], ["AD1", "CN1"]),
        (["p1/scan1/pet.nii", "p2/scan1/pet.nii"], ["p1scan1", "p2scan1"]),
        (["1/101_pet.nii", "1/102_pet.nii"], ["101", "102"]),
        (["mri/p1/t1.nii", "pet/p1/p1_avg.nii"], ["p1", "p1"]),
        (["CT01_T1.nii", "PD_01_T1.nii", "p1_T1_PD.nii", "ct_1.nii"], ["CT01", "PD01"]),
    ],
)
def test_a_plain_folders_people_are_neither_merged_nor_dropped(tree, names, people):
    assert [scan.occasion.participant_id for scan in kept(tree(*names))] == [f"sub-{name}" for name in people]


def test_a_baseline_row_does_not_label_a_scan_of_years_later(tree, table):
    root = tree("p1_2010-01-01_pet.nii", "p1_2010-02-01_T1.nii", "p1_2018-01-01_pet.nii")
    scans = kept(root, labels=[table("id,visit,dx", "p1,bl,CN")])
    assert [scan.label.diagnosis for scan in scans] == ["CN", "CN", ""]
