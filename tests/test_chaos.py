from tests import chaos_site
from tests.chaos import Chaos
from tests.harness import both_stores


@both_stores
def test_a_short_night_of_signals_loses_and_doubles_nothing(project):
    with chaos_site.serve(600) as site:
        assert Chaos(project, site, seed=1).run(signals=9).startswith("9 signals")
