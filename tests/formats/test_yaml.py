import pytest


@pytest.mark.parametrize(
    "text", ["01067", "NO", "yes", "12:30", "2027-05-01", "0x1F", "1_000", "+49", "12e345", ".inf"]
)
def test_codes_and_words_stay_text(files, text):
    assert files.values("a.yaml", f"- x: {text}\n") == [{"x": text}]


def test_json_values_keep_their_type_and_digits(files):
    content = "- {id: 9007199254740993, due: -1.50, ok: true, none: , 7: '7', tagged: !!str 5}"
    assert files.texts("a.yaml", content) == [
        '{"id":9007199254740993,"due":-1.50,"ok":true,"none":null,"7":"7","tagged":"5"}'
    ]


def test_each_document_is_a_record_or_a_list_of_them(files):
    records = files.records("a.yaml", "---\na: 1\n---\n- a: 2\n- a: 3\n---\n")
    assert [(record.place, record.value["a"]) for record in records] == [(2, 1), (4, 2), (5, 3)]


def test_aliases_and_merges_are_expanded(files):
    content = "- &a {x: 1, y: &list [2]}\n- &b {x: 3, z: *list}\n- {y: 0, <<: [*a, *b]}\n"
    assert files.values("a.yaml", content)[2] == {"x": 1, "y": 0, "z": [2]}


def test_an_alias_bomb_is_refused(files):
    levels = "".join(f"  l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]\n" for n in range(1, 20))
    assert "aliases expand" in files.refusal("a.yaml", "- l0: &l0 lol\n" + levels)


def test_an_alias_bomb_spread_over_records_is_refused(files):
    assert "aliases expand" in files.refusal("a.yaml", f"- &a {'x' * 100_000}\n" + "- *a\n" * 1000)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("- a: 1\n\tb: 2\n", ", line 2: this is not YAML"),
        ("- a: 1\n  a: 2\n", ", line 2: the key 'a' comes twice"),
        ("- a\n-\n- b\n", ", line 2: this entry of the list is empty"),
        ("- &a [*a]\n", ", line 1: *a needs a complete &a"),
        ("- !!python/name:os.getcwd ''\n", ", line 1: the tag"),
        ("- {[1]: 2}\n", ", line 1: a key must be plain text"),
        ("- a\n- b\x1b\n", ", line 2: "),
        (
            "https://a.example\nhttps://b.example\n",
            ", line 1: 'https://a.example https://b.example' is not a list",
        ),
        ("items:\n- a: 1\n", ": the file is one object that holds a list under 'items'"),
    ],
)
def test_bad_or_ambiguous_yaml_is_refused(files, content, message):
    assert files.refusal("a.yaml", content).startswith("a.yaml" + message)
