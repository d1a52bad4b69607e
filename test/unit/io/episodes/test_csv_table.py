import pytest

from pitchsense.common.errors import InputError
from pitchsense.io.episodes.csv_table import read_table


def parse_table(directory, text):
    path = directory / "table.csv"
    path.write_bytes(text.encode())
    return [(row.texts, row.numbers) for row in read_table(path, ("t", "kind", "x"), ("kind",))]


@pytest.mark.parametrize(
    "text",
    [
        "t,kind,x\n0.5,ball,-1.25\n",
        "\ufeffT;Kind;X\r\n0,5;ball;-1,25\r\n;;\r\n",
        "Match of Tuesday\n\nx\tnote\tkind\tt\n\n-1.25\tgood\tball\t0.5",
        'sep=,\r"t", "kind", "x",\r"0,5", ball , -1.25,\r',
    ],
)
def test_read_table_returns_same_row_for_each_dialect(tmp_path, text):
    assert parse_table(tmp_path, text) == [(["ball"], [0.5, -1.25])]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("t,kind\n", "no header with the column x"),
        ("t,kind,x\n1,ball,far\n", "line 2: 'far' is not a number"),
        ("t,kind,x\n0,5,ball,1\n", "line 2 has more cells"),
        ("t,kind,x,x\n", "two columns named x"),
    ],
)
def test_read_table_rejects_malformed_table(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"table.csv.*{cause}"):
        parse_table(tmp_path, text)
