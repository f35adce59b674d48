from hypothesis import settings
from hypothesis import strategies as st

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)

awkward_text = st.text(max_size=8) | st.sampled_from(
    [
        "NO",
        "y",
        "null",
        "~",
        "01067",
        "12:30",
        "1e5",
        "2027-05-01",
        "<<",
        "=",
        "a ",
        "a\r\n",
        "\x85",
        "\\ud800",
    ]
)
json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | awkward_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(awkward_text, inner, max_size=3),
    max_leaves=8,
)
