import pytest


@pytest.mark.parametrize("name", ["solve", "check"])
def test_an_unused_variable_is_named(command, write, name):
    path = write("param w = 0\nvar x >= 1\nvar spare[3]\nvar y\nminimize x + w * square(y)")
    (warning,) = command(name, path, "--json").json["warnings"]
    assert warning.startswith("the variable spare is not used")


def test_an_unused_column_is_named(command, write):
    path = write("minimize\n x\nsubject to\n c: x >= 1\nbounds\n idle <= 3\nend\n", "a.lp")
    assert 'x["idle"] is not used' in command("solve", path).err


def test_a_wide_span_names_its_ends(command, write):
    text = "var x[2] >= 0\nminimize sum(x)\nsubject to\n a: {} * x[1] >= 1\n b: 1e4 * x[2] >= 1"
    assert not command("solve", write(text.format("1e-3"))).err
    words = "span 13 orders of magnitude, from 1e-09 on x[1] in a to 1e+04 on x[2] in b"
    assert words in command("solve", write(text.format("1e-9"))).err


def test_a_table_without_rows_is_named(command, write):
    write("name,cost\n", "t.csv")
    text = 'table t = load("t.csv")\nset S = t.name\nvar x[S] >= 1\nminimize sum(x)'
    assert command("solve", write(text), "--json").json["warnings"] == ["the table t has no rows"]


@pytest.mark.parametrize("test", ['region[p] == "west"', '"west" != region[p]', 'r == "west"'])
def test_a_misspelt_label_in_a_condition_is_named(command, write, test):
    text = (
        'set R = ["West", "East"]\nparam region[2] in R = ["East", "West"]\nvar x[2] >= 1\n'
        f"minimize sum(x[p] for p in 1..2, r in R if {test})"
    )
    (warning,) = command("solve", write(text), "--json").json["warnings"]
    assert warning.endswith('"west", which is not in R: did you mean "West"?')
    for label in ("West", "Oslo"):
        assert not command("solve", write(text.replace("west", label))).err
