"""Numbers and dates, as pages write them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guida_cli.rules.dates import read_date
from guida_cli.rules.numbers import read_number

NUMBERS = [
    ("1.234,50 €", None, 1234.5),
    ("$1,234.50", "de", 1234.5),
    ("1.234", "de", 1234),
    ("1.234", "en-GB", 1.234),
    ("1,234", "es-MX", 1234),
    ("0,125 kg", None, 0.125),
    ("CHF 1'299.-", "de-CH", 1299),
    ("1 234 567,8", None, 1234567.8),
    ("Rs. 1,23,456", None, 123456),
    ("Rs.499", None, 499),
    ("-$5.00", None, -5),
    ("\u221212 %", None, -12),
    ("Price - 12", None, 12),
    ("SKU-12", None, 12),
    ("(12)", None, 12),
    ("5 m", None, 5),
    ("$.99", None, 0.99),
]
DATES = [
    ("Posted on March 5th, 2024", None, "2024-03-05"),
    ("Sept. 5, 2024, 2:30 p.m.", None, "2024-09-05T14:30:00"),
    ("2024년 1월 5일 3:07 오후", "ko", "2024-01-05T15:07:00"),
    ("2024年1月5日 上午12:07", "zh", "2024-01-05T00:07:00"),
    ("5 de enero de 2024, 3:07 p. m.", "es", "2024-01-05T15:07:00"),
    ("5. listopadu 2024", "cs", "2024-11-05"),
    ("5. März 2024 um 09:05", None, "2024-03-05T09:05:00"),
    ("1er août 2024", None, "2024-08-01"),
    ("5 de marzo de 2024", None, "2024-03-05"),
    ("05.03.2024", None, "2024-03-05"),
    ("05/03/2024", "en-US", "2024-05-03"),
    ("05/03/2024", "en-GB", "2024-03-05"),
    ("03/25/2024", None, "2024-03-25"),
    ("2024年3月5日", None, "2024-03-05"),
    ("2024-03-05T10:00:00.5Z", None, "2024-03-05T10:00:00+00:00"),
    ("Tue, 05 Mar 2024 10:00:00 +0100", None, "2024-03-05T10:00:00+01:00"),
]


@pytest.mark.parametrize(("text", "language", "number"), NUMBERS)
def test_numbers(text, language, number):
    assert repr(read_number(text, language)) == repr(number)


@pytest.mark.parametrize(("text", "language", "date"), DATES)
def test_dates(text, language, date):
    assert read_date(text, language) == date


@pytest.mark.parametrize(
    "text", ["1,234", "Sold out", "$10 - $20", "1.2k", "3 million", "1.2.3", "($5.00)", "12,50-"]
)
def test_a_doubtful_number_is_refused(text):
    with pytest.raises(ValueError):
        read_number(text, None)


@pytest.mark.parametrize(
    "text", ["05/03/2024", "yesterday", "5.3.24", "March 2024", "3-5 May 2024", "2024-02-30"]
)
def test_a_doubtful_date_is_refused(text):
    with pytest.raises(ValueError):
        read_date(text, "en")


@given(st.integers(-(10**12), 10**12), st.integers(0, 3))
def test_a_number_is_read_back_in_either_convention(digits, places):
    number = digits / 10**places
    english = f"{number:,.{places}f}"
    assert (
        read_number(english, "en")
        == read_number(english.translate(str.maketrans(",.", ".,")), "de")
        == number
    )


@pytest.mark.parametrize(
    ("text", "language"), [("5. listopada 2024.", "hr"), ("5 Jan 2024, 3:07 malam", "ms")]
)
def test_a_date_that_another_language_would_misread_is_refused(text, language):
    with pytest.raises(ValueError, match=r"another|noon"):
        read_date(text, language)
