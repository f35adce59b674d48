from tests.chaos import billing, crawl
from tests.harness import both_stores_long


@both_stores_long
def test_a_short_crawl_under_signals_loses_and_doubles_nothing(project):
    assert crawl.run(project, size=600, signals=9, seed=1).startswith("9 signals")


@both_stores_long
def test_the_account_of_two_short_nights_equals_the_payment_services_books(project):
    assert billing.run(project, size=300, signals=12, seed=1, nights=2).startswith("12 signals")
