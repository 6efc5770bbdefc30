import pytest

from dolphinlab.files.start_times import start_time

NINE = "2024-06-03T21:00:05"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("20240603_210005.WAV", NINE),
        ("2020-01-01 10.00.00/24F319_20240603_210005T.WAV", NINE),
        ("5100.240603210005.wav", NINE),
        ("reef_67416073.240603210005.sud", NINE),
        ("S4A01234_20240603_210005.wav", NINE),
        ("SM3_0+1_20240603$210005.wav", NINE),
        ("PAM_20240603_210005_250.wav", f"{NINE}.250"),
        ("PXL_20240603_210005250.mp4", f"{NINE}.250"),
        ("SwiftOne_20240603_210005(-0400).wav", f"{NINE}-04:00"),
        ("S1067NY01_048K_S01_SW12_20240603_210005+0530.flac", f"{NINE}+05:30"),
        ("AMAR613.20240603T210005Z.wav", f"{NINE}+00:00"),
        ("20240603_210005_UTC.wav", f"{NINE}+00:00"),
        ("20240603_210005_UTC+2.wav", NINE),
        ("20240603_210005Zambezi.wav", NINE),
        ("20240603_210005-0001.wav", NINE),
        ("20240603_210005-01.wav", NINE),
        ("20240603210005-20240603220005.wav", NINE),
        ("dive 2024-06-03 21-00-05.m4a", NINE),
        ("Rec 2024-06-03 09.00.05 PM.wav", NINE),
        ("Rec 2024-06-03 at 12.30.05 AM.wav", "2024-06-03T00:30:05"),
        ("20240603_090005_AM12.wav", "2024-06-03T09:00:05"),
        ("20240603_090005_PM01.wav", "2024-06-03T09:00:05"),
        ("2024_06_03_21h00m05s.wav", NINE),
        ("20240603T2100.wav", "2024-06-03T21:00:00"),
        ("SOCAL_H_240603_210005.x.wav", NINE),
        ("sel.01.ch01.240603.210005.25.wav", f"{NINE}.250"),
        *[
            (unsure, "")
            for unsure in (
                "03-06-2024_21-00-05.wav",
                "03062024_210005.wav",
                "20122019_101010.wav",
                "240603_210005.wav",
                "20240603.wav",
                "20240603_0001.wav",
                "20241303_210005.wav",
                "19700101_000010.WAV",
                "6102500A.wav",
            )
        ],
    ],
)
def test_names(name, expected):
    assert start_time(name) == expected


@pytest.mark.parametrize(
    ("name", "by_recorder", "by_anyone", "expected"),
    [
        ("5E90A4D4.WAV", "Recorded at 21:00:05 03/06/2024 (UTC) by AudioMoth", "", f"{NINE}+00:00"),
        ("a.WAV", "Recorded at 21:00:05 03/06/2024 (UTC-3:30) by AudioMoth", "", f"{NINE}-03:30"),
        ("20240604_010005.wav", "2024-06-03 21:00:05.5-04:00 | ", "", f"{NINE}.500-04:00"),
        ("a.wav", "2024-06-03T21:00:05+02 | ", "", f"{NINE}+02:00"),
        ("20240603_210005.wav", "Recorded at 00:00:09 01/01/1970 (UTC)", "2025-01-0110:00:00", NINE),
        ("a.wav", "", "2024:06:0321.00.05", NINE),
        ("a.mov", "", "2024-06-03T21:00:05+0200", f"{NINE}+02:00"),
    ],
)
def test_which_source_wins(name, by_recorder, by_anyone, expected):
    assert start_time(name, by_recorder, by_anyone) == expected
