"""Which field `guida inspect` proposes for a column."""

from guida_cli.rules.forms.matching import PageField, match


def field(label, name, *options):
    return PageField(label, name, name, "select" if options else "text", options=list(options))


def names(columns, *fields):
    return {column: one.name for column, one in match(columns, fields).items()}


def test_a_column_that_fits_two_fields_gets_neither():
    assert names({"Name": ["Ada"]}, field("First name", "a"), field("Last name", "b")) == {}


def test_a_dropdown_that_stands_between_a_label_and_its_field_is_passed_over():
    fields = field("Amount", "currency", "EUR", "USD"), field("", "invoice[amount]")
    assert names({"Amount": ["12.50"]}, *fields) == {"Amount": "invoice[amount]"}


def test_cells_that_are_a_field_s_options_find_it_under_another_name():
    fields = field("Vendor", "vendor", "Acme", "Zeta"), field("Terms", "terms", "30", "60", "yes")
    columns = {"Supplier": ["acme", "Zeta"], "Boxes": ["30"], "Paid": ["yes"]}
    assert names(columns, *fields) == {"Supplier": "vendor"}
