"""What a value means to a field, and what counts as only reformatting it."""

import random
from datetime import date, time, timedelta
from decimal import Decimal

import pytest

from guida_cli.rules.forms import dates, numbers, values
from guida_cli.rules.forms.dates import DateFormat, Moment
from guida_cli.rules.forms.options import Choice, Option, UnclearOption, missing, place_of


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("1250", "1,250.00"),
        ("1250", "$ 1,250"),
        ("1250.5", "1.250,50 €"),
        ("-3.5", "-3.50"),
        ("12,50", "12.5"),
        ("1234567", "12,34,567"),
        ("5551234567", "(555) 123-4567"),
        ("555.123.4567", "+1 (555) 123-4567"),
        ("0301234567", "030 1234567"),
        ("DE89370400440532013000", "DE89 3704 0044 0532 0130 00"),
        ("123456789", "123-45-6789"),
        (" two\nlines ", "two lines"),
    ],
)
def test_a_field_may_reformat(given, shown):
    assert values.is_kept(given, shown)


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("12.50", "1250"),
        ("1250", "12.50"),
        ("1250", "12,50"),
        ("123456789", "1234567.89"),
        ("123456789", "1 234 567.89"),
        ("1234567.89", "123456789"),
        ("12500.50", "10000"),
        ("12.345", "12.35"),
        ("1.125", "1,125"),
        ("1,250", "1.25"),
        ("-5", "5"),
        ("-1234567", "1234567"),
        ("5", "-5"),
        ("00123", "123"),
        ("0125", "01.25"),
        ("PO-2027-000037", "PO-2027-00"),
        ("PO-37", "PO37"),
        ("INV123", "123"),
        ("$12", "12.00 €"),
        ("INV-52", "-52"),
        ("O'Brien", "OBrien"),
        ("a.b@c.test", "ab@c.test"),
        ("Ada", "ADA"),
        ("5551234567", "(555) 123-456_"),
        ("x", ""),
    ],
)
def test_a_field_may_not_change(given, shown):
    assert not values.is_kept(given, shown)


def test_an_amount_is_kept_in_any_style_and_never_at_another_scale():
    chance = random.Random(1)
    for _ in range(500):
        amount = Decimal(chance.randrange(1, 10 ** chance.randint(1, 10))) / 100
        for style in (",.", ".,", " ,", "'."):
            table = str.maketrans(",.", style)
            assert values.is_kept(str(amount), f"{amount:,.2f}".translate(table))
            for other in (amount * 100, amount * 1000, amount / 100, -amount):
                assert not values.is_kept(str(amount), f"{other:,.2f}".translate(table)), (amount, other)


def test_only_a_comma_before_three_digits_leaves_a_number_in_doubt():
    assert numbers.meant("1,250") == {1250, Decimal("1.25")}
    assert [len(numbers.meant(text)) for text in ("1.250", "0,250", "1,25", "1,250,000", "1,2,3")] == [
        1,
        1,
        1,
        1,
        0,
    ]


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("2027-02-03", ["2027-02-03"]),
        ("2027-02-03T14:30:00", ["2027-02-03 14:30"]),
        ("03/02/2027", ["2027-02-03", "2027-03-02"]),
        ("13/02/2027 2:05 pm", ["2027-02-13 14:05"]),
        ("3.2.2027", ["2027-02-03"]),
        ("Wednesday, February 3rd, 2027", ["2027-02-03"]),
        ("3 de febrero de 2027", ["2027-02-03"]),
        ("03/02/27", []),
        ("2027-02-30", []),
        ("Invoice 3 May 2027", []),
    ],
)
def test_the_readings_of_a_date(text, days):
    assert sorted(moment.iso for moment in dates.readings(text)) == days


def test_a_date_reads_back_in_each_format():
    chance = random.Random(2)
    named = map(DateFormat.in_text, ["TT.MM.JJJJ", "e.g. m/d/yyyy", "dd/mm/aaaa", "DD MMM YYYY"])
    for format in [dates.ISO, *dates.COMMON_FORMATS, *named]:
        for _ in range(50):
            moment = Moment(
                date(1950, 1, 1) + timedelta(chance.randrange(40_000)), time(chance.randrange(24))
            )
            assert dates.readings(format.write(moment), format.order) == {moment}


def test_an_option_is_named_beyond_doubt_or_not_at_all():
    offered = [
        Option("2", "3"),
        Option("3", "4"),
        Option("Acme", "a"),
        Option("Twin", "b"),
        Option("Twin", "c"),
    ]
    wanted = ["2", "4", Choice(label="3"), Choice(value="3"), "ACME", "Acm"]
    assert [place_of(one, offered) for one in wanted] == [0, 1, 1, 0, 2, None]
    for unclear, why in [("3", "label of one option, and the value of"), ("Twin", "2 options show")]:
        with pytest.raises(UnclearOption, match=why):
            place_of(unclear, offered)
    assert missing("Acne", offered).startswith("it has no option 'Acne'. It has 'Acme'")


def test_a_true_or_a_false_names_the_yes_or_the_no_of_a_question():
    question = [Option("--", ""), Option("No", "n0"), Option("Yes", "y1")]
    assert [place_of(cell, question) for cell in ("TRUE", "x", "false", "1")] == [2, 2, 1, None]
    assert place_of("N", [*question, Option("North")]) is None
