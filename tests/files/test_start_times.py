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
