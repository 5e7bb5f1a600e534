import pytest
from hypothesis import given
from hypothesis import strategies as st

from adnipype.cohort.ids import identify, visit_key

ADNI = [
    "{s}_S_{r}",
    "{s}_s_{r}",
    "sub-ADNI{s}S{r}",
    "sub-{s}S{r}",
    "sub-{s}_S_{r}",
    "wADNI_{s}_S_{r}_MR_MPR_Br_2010_S1_I2.nii",
]
OASIS = [
    "OAS{k}_{n}",
    "OAS{k}_{n}_MR2",
    "sub-OASIS{k}{n}",
    "sub-OAS{k}{n}_ses-1",
    "mwrc1OAS{k}_{n}_MR1_mpr_anon.nii.gz",
]


@given(st.integers(1, 999), st.integers(1, 99999), st.sampled_from(ADNI))
def test_adni_spellings_are_one_person(site, rid, spelling):
    assert identify(spelling.format(s=f"{site:03}", r=f"{rid:04}")).person == f"adni{site:03}s{rid:04}"


@given(st.sampled_from("12"), st.integers(1, 9999), st.sampled_from(OASIS))
def test_oasis_spellings_are_one_person(study, number, spelling):
    assert identify(spelling.format(k=study, n=f"{number:04}")).person == f"oasis{study}{number:04}"


@given(st.text(min_size=1, max_size=12).filter(lambda text: any(map(str.isalnum, text))))
def test_any_id_becomes_a_safe_name_that_names_itself(text):
    name = identify(text).participant_id
    assert name.isascii()
    assert name.removeprefix("sub-").isalnum() or name == "sub-"
    assert identify(name).person == identify(text).person


@given(st.lists(st.tuples(st.integers(1, 120), st.integers(1, 120)), min_size=2, max_size=20, unique=True))
def test_different_people_stay_apart(pairs):
    for spelling in ("P_{}_{}", "sub-P{}_{}"):
        assert len({identify(spelling.format(*pair)).person for pair in pairs}) == len(pairs)


def test_long_ids_fit_in_a_file_name_and_stay_apart():
    first, second = (identify("患" * 60 + end).participant_id for end in "ab")
    assert first != second
    assert len(first) < 70


def test_sessions_come_from_names():
    names = ["OAS1_0001_MR2_mpr", "OAS30001_MR_d0123", "sub-01_ses-M012_T1w.nii", "sub-01_T1w.nii"]
    assert [identify(name).session_id for name in names] == ["ses-MR2", "ses-d0123", "ses-M012", ""]


@given(
    st.integers(0, 240),
    st.sampled_from(["m{:02}", "ses-M{:03}", "ses-M{:02}", " M{} ", "Month {}", "ADNI1/GO Month {}"]),
)
def test_month_spellings_are_one_visit(month, spelling):
    assert visit_key(spelling.format(month), adni=True) == f"m{month}"


@pytest.mark.parametrize("code", ["bl", "v03", "4_bl", "ADNI Baseline", "ADNI2 Baseline-New Pt", "ses-M000"])
def test_baseline_codes(code):
    assert visit_key(code, adni=True) == "m0"


@pytest.mark.parametrize("code", ["init", "v06", "4_init", "ADNI2 Initial Visit-Cont Pt"])
def test_the_start_of_a_new_phase_is_not_baseline(code):
    assert visit_key(code, adni=True) not in ("m0", "sc")


def test_adni_codes_mean_nothing_in_other_studies():
    assert visit_key("v01") != visit_key("v02")
