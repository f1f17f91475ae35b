import pytest

from duplex_sim.benchmarks.flm_audio.ratings import score_sheets, write_sheet
from duplex_sim.errors import InputError

SHEET = """\
conversation,rater,helpfulness (0-10),naturalness (0-10),responsiveness (0-10),robustness (0-10),comment
a.wav,Zoé,8,7.5,10,0,
a.wav,Li,6,6.5,,2,slow
"""
MEANS = {"helpfulness": 7, "naturalness": 7, "responsiveness": 10, "robustness": 1}


def scored(folder, *sheets):
    paths = [folder / f"{number}.csv" for number in range(len(sheets))]
    for path, sheet in zip(paths, sheets, strict=True):
        path.write_bytes(sheet.encode() if isinstance(sheet, str) else sheet)
    return score_sheets(paths)


@pytest.mark.parametrize(
    "sheet",
    [
        SHEET,
        SHEET.replace("\n", "\r\n").encode("utf-8-sig"),
        SHEET.replace("\n", "\r").encode("mac-roman"),
        SHEET.replace(",", "\t").encode("utf-16"),
        ("sep=;\n" + SHEET.replace(",", ";").replace(".5", ",5")).encode("cp1252"),
        "Ratings for May,,,\n,,,\n" + SHEET.upper().replace("7.5", '"7,5"') + ",,,,,,\n",
        SHEET.replace("7.5", "\uff17\uff0e\uff15").replace("6.5", "6.5E+00").replace("(", "\uff08"),
        SHEET.replace(",\n", ",,\n").replace("slow", "slow,"),
        SHEET.replace("slow", '"slow,\nthen fine"'),
    ],
)
def test_however_it_was_saved(tmp_path, sheet):
    results = scored(tmp_path, sheet)
    assert results.metrics == MEANS
    assert results.unscored == {"responsiveness": 1}


def test_each_rater_may_fill_in_a_copy(tmp_path):
    copies = SHEET.replace("8,7.5,10,0", ",,,"), SHEET.replace("6,6.5,,2", ",,,")
    assert scored(tmp_path, *copies).metrics == MEANS
    assert scored(tmp_path, *copies).problems == {"missing_ratings": 1}
    retyped = SHEET.replace("Zoé", "ZOE\u0301").replace("Li", "li")
    assert scored(tmp_path, SHEET, retyped).problems["duplicate_ratings"] == 2


@pytest.mark.parametrize(
    "row",
    [
        "b,Li,11,1,1,1",
        "b,Li,7-May,1,1,1",
        "Average,,7,7,7,7",
        "Total,all,7,7,7,7",
        "b,Li,7,5,7,5,7,5",
        "b,Li,7,5,8,9,9",
        "b,Li,7,5,8,9,,",
        'b,Li,1,1,1,1,"open\nc,Li,2',
    ],
)
def test_a_doubtful_row_is_refused(tmp_path, row):
    with pytest.raises(InputError, match=r"0\.csv:4: "):
        scored(tmp_path, SHEET + row)


def test_a_blank_sheet_is_safe_and_scores_nothing(cli, tmp_path):
    (tmp_path / "=1+1.wav").touch()
    assert cli("bench", "flm-audio", "sheet", ".", "--raters", 2).returncode == 0
    assert '\n"./=1+1.wav",' in (tmp_path / "ratings.csv").read_text(encoding="utf-8")
    results = score_sheets([tmp_path / "ratings.csv"])
    assert [row["conversation"] for row in results.rows] == ["./=1+1.wav"] * 2
    assert set(results.metrics.values()) == {None}
    with pytest.raises(InputError, match="already exists"):
        write_sheet([tmp_path], 1, tmp_path / "ratings.csv")
