import datetime
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adnipype.cohort.columns import LabelOptions, descriptive_columns
from adnipype.cohort.ids import identify
from adnipype.cohort.labels import label_rows, read_label_tables
from adnipype.cohort.tables import read_table
from adnipype.errors import InputError


def find(paths, name, date=None, **options):
    labels = read_label_tables(paths if isinstance(paths, list) else [paths], LabelOptions(**options))
    return labels.find(replace(identify(name), date=date and datetime.date.fromisoformat(date)))


@pytest.fixture
def adnimerge(table):
    return table(
        "RID,PTID,SITE,VISCODE,EXAMDATE,DX_bl,AGE,PTGENDER,ABETA,DX",
        "1,999_S_0001,999,bl,2010-01-01,LMCI,70,Male,>1700,MCI",
        "1,999_S_0001,999,m24,2012-01-01,LMCI,70,Male,,MCI to Dementia",
        "1,999_S_0001,999,m12,2011-01-01,LMCI,70,Male,,MCI",
        "1,999_S_0001,999,m30,2012-07-01,LMCI,70,Male,,",
        "2,999_S_0002,999,bl,2010-01-01,SMC,80,Female,,CN",
        name="ADNIMERGE_27Jan2026.csv",
    )


@pytest.mark.parametrize(
    ("name", "date", "diagnosis"),
    [
        ("999_S_0001", "2010-02-01", "MCI"),
        ("999_S_0001", "2011-12-01", "AD"),
        ("999_S_0001", "2015-01-01", ""),
        ("sub-ADNI999S0001_ses-M000", None, "MCI"),
        ("sub-ADNI999S0001_ses-M024", None, "AD"),
        ("sub-ADNI999S0001_ses-M030", None, ""),
        ("999_S_0001", None, ""),
        ("999_S_0002", None, "CN"),
        ("999_S_0003", "2010-01-01", ""),
    ],
)
def test_the_diagnosis_is_the_one_at_the_time_of_the_scan(adnimerge, name, date, diagnosis):
    label = find(adnimerge, name, date)
    assert label.diagnosis == diagnosis
    assert bool(label.note) == (not diagnosis)


def test_the_window_can_be_set(adnimerge):
    assert find(adnimerge, "999_S_0002", "2010-03-01", window_days=30).diagnosis == ""


def test_adnimerge_age_moves_on_from_baseline(adnimerge):
    label = find(adnimerge, "999_S_0001", "2012-01-01")
    assert (label.age, label.sex, label.site) == (72, "M", "999")


def test_old_dxsum_has_a_column_for_each_phase_and_only_the_rid(table):
    rows = [f"ADNI2,{code},v03,bl,2011-01-01,-4,{code}," for code in range(1, 10)]
    path = table(
        "Phase,RID,VISCODE,VISCODE2,EXAMDATE,DXCURREN,DXCHANGE,DIAGNOSIS",
        *rows,
        "ADNI1,10,bl,bl,2011-01-01,3,,",
        "ADNI3,11,bl,bl,2011-01-01,,,2",
    )
    found = [find(path, f"999_S_{rid:04}", "2011-01-05").diagnosis for rid in range(1, 12)]
    assert found == ["CN", "MCI", "AD", "MCI", "AD", "AD", "CN", "MCI", "CN", "AD", "MCI"]


def test_new_dxsum_asks_about_dementia_of_another_cause(table):
    path = table(
        "PHASE,PTID,RID,VISCODE,VISCODE2,EXAMDATE,DIAGNOSIS,DXDDUE",
        "ADNI4,999_S_10001,10001,4_bl,bl,2024-01-01,3,1",
        "ADNI4,999_S_10002,10002,4_bl,bl,2024-01-01,3,2",
    )
    with pytest.raises(InputError, match=r"row 3.*non-AD dementia"):
        read_label_tables([path])
    found = [find(path, f"999_S_1000{n}", label_map={"non-AD dementia": "none"}).diagnosis for n in (1, 2)]
    assert found == ["AD", ""]


def test_a_numbered_person_is_not_an_adni_rid(table):
    assert find(table("participant_id,dx", "sub-01,AD"), "999_S_0001").diagnosis == ""


def test_numbers_as_a_spreadsheet_may_write_them(table):
    label = find(table("ID;CDR;Age", "OAS1_9999_MR1;5,0E-01;7,05E+01"), "OAS1_9999_MR1")
    assert (label.diagnosis, label.age) == ("AD", 70.5)


def test_an_aibl_rid_is_not_an_adni_rid(table):
    path = table("RID,VISCODE,DXCURREN", "9,bl,3", name="aibl_pdxconv_01.csv")
    assert [find(path, name).diagnosis for name in ("sub-AIBL9_ses-M000", "999_S_0009")] == ["AD", ""]


def test_the_collection_table_gives_way_to_clinical_visits(table, adnimerge):
    collection = table(
        '"Image Data ID","Subject","Group","Sex","Age","Visit","Modality","Acq Date"',
        '"I900001","999_S_0001","LMCI","M","72","4","PET","1/2/2012"',
    )
    name = "ADNI_999_S_0001_PT_x_S1_I900001.nii"
    alone = find(collection, name)
    assert (alone.diagnosis, alone.subtype, alone.age) == ("MCI", "LMCI", 72)
    assert "enrolment" in " ".join(read_label_tables([collection]).notices)
    assert find([collection, adnimerge], name).diagnosis == "AD"


@pytest.mark.parametrize(
    ("course", "expected"),
    [
        ("MCI MCI AD", "pMCI"),
        ("MCI MCI MCI AD", "pMCI"),
        ("MCI MCI MCI MCI", "sMCI"),
        ("MCI MCI", ""),
        ("MCI MCI MCI MCI AD", ""),
        ("MCI AD MCI MCI", ""),
        ("MCI CN CN CN", ""),
    ],
)
def test_stable_and_progressive_mci(table, course, expected):
    rows = [f"a,m{12 * year:02},{diagnosis}" for year, diagnosis in enumerate(course.split())]
    path = table("id,visit,dx", *reversed(rows))
    label = find(path, "sub-a_ses-bl")
    assert (label.diagnosis, label.progression) == ("MCI", expected)
    assert find(path, "sub-a_ses-bl", split_mci=True).diagnosis == expected


WORDS = {
    "CN": ["CN", "NL", "Nondemented", "Cognitively normal", "No dementia", "control", "NC", "HC", "MCI to NL"],
    "MCI": ["MCI", "EMCI", "LMCI", "sMCI", "pMCI", "NL to MCI"],
    "AD": ["AD", "Dementia", "Demented", "AD Dementia", "DAT", "Alzheimer's disease"],
    "": ["", "n/a", "N/A", "NA", "-1", "-4", "."],
}


@given(
    st.sampled_from([(word, name) for name, words in WORDS.items() for word in words]),
    st.sampled_from([str, str.upper, str.lower, str.title]),
    st.sampled_from(["", " ", "\u00a0"]),
)
def test_diagnosis_spellings(tmp_path_factory, spelled, case, space):
    word, expected = spelled
    (path := tmp_path_factory.getbasetemp() / "words.csv").write_text(f"ID,Diagnosis\na,{space}{case(word)}{space}\n")
    assert find(path, "a").diagnosis == expected


@pytest.mark.parametrize("word", ["SMC", "Converted", "Patient", "NON AD dem", "uncertain dementia", "AD?", "0", "1"])
def test_a_word_that_needs_a_choice_stops_and_names_the_option(table, word):
    path = table("id,diagnosis", "a,CN", f"b,{word}")
    with pytest.raises(InputError, match=r"row 3, column 'diagnosis'.*--label-map"):
        read_label_tables([path])
    assert find(path, "b", label_map={word.lower(): "ad"}).diagnosis == "AD"


def test_half_a_cdr_point_is_ad_only_in_oasis(table):
    assert find(table("ID,CDR", "OAS1_9999_MR1,0.5"), "sub-OASIS19999_ses-M000").diagnosis == "AD"
    with pytest.raises(InputError, match=r"0\.5=CLASS"):
        read_label_tables([table("ID,CDR", "a,0.5")])


def test_rows_in_conflict(table):
    path = table("id,visit,dx", "a,bl,CN", "a,m12,AD", "a,m12,AD", "a,m12,", "a,m00,MCI")
    with pytest.raises(InputError, match=r"row 2 says CN, but .*row 6 says MCI.*--on-conflict"):
        read_label_tables([path])
    found = [find(path, "sub-a_ses-bl", on_conflict=rule).diagnosis for rule in ("first", "last", "unlabelled")]
    assert found == ["CN", "MCI", ""]
    with pytest.raises(InputError, match="--on-conflict"):
        read_label_tables([table("id,dx", "999_S_0001,CN", "sub-ADNI999S0001,AD")])


def test_ids_that_lost_their_zeros_match_unless_two_people_fit(table):
    labels = read_label_tables([table("id,dx", "1,CN", "2.0,AD")])
    assert [labels.find(identify(name)).diagnosis for name in ("sub-001", "sub-002")] == ["CN", "AD"]
    with pytest.raises(InputError, match="fits both 001 and 01"):
        labels.check_distinct(["01", "001"])


def test_columns_can_be_named(table):
    path = table("Study 12;;", "Kürzel;Befund;Alter", "a;AD;70")
    with pytest.raises(InputError, match="--id-column"):
        read_label_tables([path])
    with pytest.raises(InputError, match="--label-column"):
        find(path, "a", id_column="kürzel")
    assert find(path, "a", id_column="kürzel", label_column="befund").diagnosis == "AD"


def test_the_mapping_is_stated_with_counts(table):
    notices = read_label_tables([table("id,dx", "a,NL", "b,NL", "c,Dementia")]).notices
    assert notices == ["Labels from labels.csv, column dx: Dementia -> AD (1), NL -> CN (2)."]


def test_a_table_of_measures_with_its_own_labels(table):
    path = table("file,group,age,volume", "p01_T1.nii,CN,70,1.5", "p01_visit2_T1.nii,CN,71,1.4", "p02_T1.nii,,60,1.1")
    rows = label_rows(read_table(path), read_label_tables([path]))
    assert rows["participant_id"].tolist() == ["sub-p01", "sub-p01", "sub-p02"]
    assert rows["diagnosis"].tolist() == ["CN", "CN", ""]
    assert descriptive_columns(read_table(path), LabelOptions()) == ["file", "group", "age"]


@pytest.mark.parametrize("pattern", ["oasis_cross-sectional.csv", "oasis_cross*.xlsx", "oasis1_clinica*.tsv"])
def test_oasis1(reference_data, pattern):
    labels = read_label_tables(list((reference_data / "tables").glob(pattern)))
    rows = label_rows(read_table(reference_data / "tables" / "oasis1_antsThickness.csv"), labels)
    assert rows[rows["age"] >= 60]["diagnosis"].value_counts().to_dict() == {"AD": 100, "CN": 98}
    assert set(rows[rows["age"] < 30]["diagnosis"]) == {""}
    assert rows["participant_id"].nunique() < len(rows)


@pytest.mark.parametrize("pattern", ["oasis_longitudinal.csv", "oasis_longitudinal*.xlsx"])
def test_oasis2_takes_each_visit_from_its_cdr(reference_data, pattern):
    labels = read_label_tables(list((reference_data / "tables").glob(pattern)))
    source = read_table(reference_data / "tables" / "oasis_longitudinal.csv")
    found = [labels.find(identify(name)).diagnosis for name in source["MRI ID"]]
    assert found == ["CN" if cdr == "0" else "AD" for cdr in source["CDR"]]


def test_a_rating_in_another_table_does_not_overrule_a_diagnosis(table):
    diagnoses = table("id,diagnosis", "a,MCI", "b,AD", "c,")
    ratings = table("id,visit,cdr,age", "a,1,0,70", "b,1,0.5,71", "c,1,1,72", name="ratings.csv")
    found = [find([ratings, diagnoses], f"sub-{person}_ses-1") for person in "abc"]
    assert [(label.diagnosis, label.age) for label in found] == [("MCI", 70), ("AD", 71), ("AD", 72)]


@pytest.mark.parametrize("words", ["did not convert to AD", "MCI not converted to dementia", "close to normal"])
def test_a_sentence_that_ends_in_a_diagnosis_is_not_that_diagnosis(table, words):
    with pytest.raises(InputError, match="is no known diagnosis"):
        find(table("id,dx", f"a,{words}"), "a")


def test_the_record_number_in_adnis_tables_is_not_the_person(table):
    dxsum = table("Phase,ID,RID,VISCODE,DXCURREN", "ADNI1,2,1,bl,1", "ADNI1,1,2,bl,3")
    assert [find(dxsum, f"999_S_000{rid}").diagnosis for rid in (1, 2)] == ["CN", "AD"]


@pytest.mark.parametrize("header", ["MRI ID,Subject ID", "id,person", "ID,Patient"])
def test_a_persons_rows_stay_together_beside_a_column_that_numbers_the_scans(table, header):
    path = table(f"{header},dx", *(f"s{row},p{row // 2},CN" for row in range(8)))
    rows = label_rows(read_table(path), read_label_tables([path]))
    assert rows["participant_id"].tolist() == [f"sub-p{row // 2}" for row in range(8)]


def test_a_patient_column_of_yes_and_no_is_not_the_person(table):
    path = table("id,patient", "a,yes", "b,no", "c,yes")
    assert find(path, "c", label_column="patient", label_map={"yes": "AD", "no": "CN"}).diagnosis == "AD"


@pytest.mark.parametrize("visits", ["bl m12", "ses-01 ses-02", "visit1 visit2", "tp1 tp2", "V1 V2"])
def test_a_visit_at_the_end_of_an_id_makes_no_new_person(table, visits):
    first, second = visits.split()
    path = table("id,dx", f"p01_{first},MCI", f"p01_{second},AD", "AD_m01,AD", "site1_M02,CN")
    rows = label_rows(read_table(path), read_label_tables([path]))
    assert rows["participant_id"].tolist() == ["sub-p01", "sub-p01", "sub-ADm01", "sub-site1M02"]
    assert rows["diagnosis"].tolist() == ["MCI", "AD", "AD", "CN"]
