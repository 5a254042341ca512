import gzip
from unittest.mock import patch

import highspy
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy import inf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from convexdsl.errors import ModelError
from convexdsl.formats import read_problem
from tests.mutation import mutated

FREE = """\
* every section
NAME demo
ROWS
 L cap
 N cost
 G need
 E up
 E down
 N spare
COLUMNS
 x cost 1 cap 2
 x spare 9
 M1 'MARKER' 'INTORG'
 y cost -1.5D0 need 3
 M2 'MARKER' 'INTEND'
 z up 1 down 1
RHS
 rhs cost -10 cap 4
 need 1
 up 5 down 5
RANGES
 cap -3 need 2
 up 2 down -2
BOUNDS
 UP b x 8
 MI z
QUADOBJ
 x x 2
 z x 1
 z z 4
ENDATA
anything at all
"""

FIXED = """\
NAME          SPACES
ROWS
 N  THE COST
 G  ROW 1
COLUMNS
    X 1       THE COST            2.   ROW 1               1.
    X 2       ROW 1               3.   $ a remark
RHS
    RHS 1     ROW 1               6.
BOUNDS
 UP           X 1                 4.
ENDATA
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "p.mps").write_bytes(text.encode())
        return read_problem(tmp_path / "p.mps")

    return read


@pytest.mark.parametrize(
    "change",
    [
        str,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n ", "\n"),
        lambda text: "\ufeff" + text.replace(" ", "\t"),
        lambda text: text.replace("QUADOBJ", "QSECTION cost"),
        lambda text: text.replace("QUADOBJ", "QMATRIX\n x z 1"),
    ],
)
def test_every_section(read, change):
    problem = read(change(FREE))
    program = problem.program
    assert problem.column_names == ["x", "y", "z"]
    assert problem.row_names == ["cap", "need", "up", "down"]
    assert (program.cost.tolist(), program.constant) == ([1, -1.5, 0], 10)
    assert_array_equal(program.matrix.toarray(), [[2, 0, 0], [0, 3, 0], [0, 0, 1], [0, 0, 1]])
    assert_array_equal([program.row_lower, program.row_upper], [[1, 1, 5, 3], [4, 3, 7, 5]])
    assert_array_equal([program.lower, program.upper], [[0, 0, -inf], [8, 1, inf]])
    assert_array_equal(program.integer, [False, True, False])
    assert_array_equal(program.quadratic.toarray(), [[2, 0, 1], [0, 0, 0], [1, 0, 4]])


def test_fixed_columns_with_spaces_in_names(tmp_path):
    (tmp_path / "P.MPS.gz").write_bytes(gzip.compress(FIXED.encode()))
    problem = read_problem(tmp_path / "P.MPS.gz")
    assert (problem.column_names, problem.row_names) == (["X 1", "X 2"], ["ROW 1"])
    assert_array_equal(problem.program.matrix.toarray(), [[1, 3]])
    assert_array_equal(problem.program.upper, [4, inf])
    assert_array_equal(problem.program.row_lower, [6])


@pytest.mark.parametrize("sense", ["OBJSENSE\n MAX", "OBJSENSE MAXIMIZE", "OBJSENSE\nMAX"])
def test_a_maximum_is_negated(read, sense):
    concave = FREE.replace("x x 2", "x x -2").replace("z z 4", "z z -4")
    problem = read(concave.replace("ROWS", f"{sense}\nROWS"))
    assert problem.maximize
    assert (problem.program.cost.tolist(), problem.program.constant) == ([-1, 1.5, 0], -10)
    assert_array_equal(problem.program.quadratic.diagonal(), [2, 0, 4])


def test_objname_picks_the_objective(read):
    assert read(FREE.replace("ROWS", "OBJNAME spare\nROWS")).program.cost.tolist() == [9, 0, 0]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("LO b x -2", (-2, inf, False)),
        ("FX b x 3", (3, 3, False)),
        ("FR b x", (-inf, inf, False)),
        ("PL b x", (0, inf, False)),
        ("BV b x", (0, 1, True)),
        ("BV b x 1", (0, 1, True)),
        ("BV x 1", (0, 1, True)),
        ("LI b x 2", (2, inf, True)),
        ("UI x 7", (0, 7, True)),
        ("UP b x 1e30", (0, inf, False)),
        ("LO b x -Inf", (-inf, inf, False)),
        ("UP b x -1", (-inf, -1, False)),
        ("UP b x -1\n LO b x 0", (0, -1, False)),
    ],
)
def test_bound_types(read, lines, expected):
    program = read(FREE.replace("UP b x 8", lines)).program
    assert (program.lower[0], program.upper[0], program.integer[0]) == expected


def test_only_the_first_set_counts_and_a_warning_says_so(read):
    problem = read(FREE.replace("UP b x 8", "UP b x 8\n UP other x 2"))
    assert problem.program.upper[0] == 8
    assert "other" in problem.warnings[0]


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("cap 2", "cup 2", 11, "unknown row 'cup'"),
        ("cap 2", "cap 2x", 11, "expected a number, found '2x'"),
        ("cap 2", "cap inf", 11, "finite"),
        ("cap 2", "cap", 11, "pairs of row and value"),
        ("x spare 9", "x cap 9", 12, "already has an entry"),
        (" G need", " G cap", 6, "already a row"),
        (" G need", " X need", 6, "row type"),
        (" need 1", " need 1e30", 19, "infinite"),
        ("UP b x 8", "UP b w 8", 25, "unknown column 'w'"),
        ("UP b x 8", "SC b x 8", 25, "bound type"),
        ("UP b x 8", "LO b x inf", 25, "no value"),
        ("z z 4", "x z 1", 29, "given twice"),
        ("QUADOBJ", "QMATRIX", 29, "not symmetric"),
        ("QUADOBJ", "QCMATRIX cap", 27, "quadratic constraints"),
        ("QUADOBJ", "QSECTION cap", 27, "quadratic constraints"),
        ("QUADOBJ", "SOS", 27, "not supported"),
        ("QUADOBJ", "EXTRAS", 27, "unknown section"),
        ("ENDATA\nanything at all\n", "", 30, "without ENDATA"),
        ("z x 1", "z x 3", 0, "not convex"),
    ],
)
def test_errors_name_the_line(read, old, new, line, words):
    with pytest.raises(ModelError, match=words) as caught:
        read(FREE.replace(old, new))
    assert caught.value.place.line == line


def test_an_error_in_a_fixed_file_is_not_blamed_on_its_spaces(read):
    with pytest.raises(ModelError, match="unknown column 'X 3'"):
        read(FIXED.replace("X 1                 4", "X 3                 4"))


@pytest.mark.parametrize("seed", range(5))
def test_reads_what_highs_writes(tmp_path, seed):
    random = np.random.default_rng(seed)
    matrix = sparse.csr_array(random.normal(size=(9, 7)) * (random.random((9, 7)) < 0.6))
    lower = random.choice([-inf, -2.5, 0, 1], 16)
    upper = random.choice([1, 3.25, inf], 16)
    upper[7:][np.isinf(lower[7:])] = 2.0
    cost = random.normal(size=7)
    highs = highspy.Highs()
    highs.silent()
    highs.addVars(7, lower[:7], upper[:7])
    highs.changeColsCost(7, np.arange(7), cost)
    highs.addRows(9, lower[7:], upper[7:], matrix.nnz, matrix.indptr, matrix.indices, matrix.data)
    highs.writeModel(str(tmp_path / "p.mps"))
    program = read_problem(tmp_path / "p.mps").program
    assert_allclose(program.matrix.toarray(), matrix.toarray())
    assert_allclose(program.cost, cost)
    assert_array_equal(np.append(program.lower, program.row_lower), lower)
    assert_array_equal(np.append(program.upper, program.row_upper), upper)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from([FREE.encode(), FIXED.encode()]).flatmap(mutated))
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "damaged.mps"
    path.write_bytes(data)
    try:
        program = read_problem(path).program
    except ModelError as error:
        assert str(path) in str(error)
    else:
        assert program.matrix.shape == (program.rows, program.columns)
        assert not np.isnan([*program.row_lower, *program.row_upper, *program.lower]).any()


def test_pulp_s_comment_gives_the_sense_unless_a_section_does(read):
    text = "NAME m\nROWS\n N gain\nCOLUMNS\n x gain 3\nENDATA\n"
    problem = read("*SENSE:Maximize\n" + text)
    assert (problem.maximize, problem.program.cost[0]) == (True, -3)
    assert not read("*SENSE:Minimize\n" + text).maximize
    assert not read("*SENSE:Maximize\n" + text.replace("ROWS", "OBJSENSE MIN\nROWS")).maximize


def _outcome(path):
    try:
        problem = read_problem(path)
    except ModelError as error:
        return str(error)
    parts = vars(problem) | vars(problem.program) | {"program": None}
    return repr({name: v.toarray() if sparse.issparse(v) else v for name, v in parts.items()})


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.just(FREE.encode()) | mutated(FREE.encode()), st.integers(1, 90))
@example(FREE.replace(" z up", " x cap 1\n z up").encode(), 20)
@example(FREE.replace(" up 5", " cap 1\n up 5").encode(), 20)
@example(FREE.replace("RHS", "OBJNAME spare\nRHS").encode(), 20)
@example(FREE.replace("QUADOBJ", "QMATRIX").encode(), 5)
def test_a_file_reads_the_same_in_pieces_of_any_size(tmp_path_factory, data, size):
    path = tmp_path_factory.getbasetemp() / "pieces.mps"
    path.write_bytes(data)
    with patch("convexdsl.data.files._CHUNK_BYTES", size):
        in_pieces = _outcome(path)
    assert in_pieces == _outcome(path)
