from hypothesis import given
from hypothesis import strategies as st

from guida_cli.engine.alerts.fitting import Parts, fitted


@given(st.text(min_size=1), st.integers(1, 300), st.text(max_size=60), st.integers(100, 2000))
def test_a_text_fits_and_keeps_its_start_and_any_advice_that_has_room(words, times, advice, room):
    text = fitted(Parts(f"task: {words * times}", advice, "Alert 1"), room)
    assert len(text.encode()) <= room and text.startswith("task: ")
    assert len(advice.encode()) + 11 > room // 2 or (advice in text and text.endswith("Alert 1"))
