use super::*;
use proptest::prelude::*;

fn read(text: &str) -> Result<Vec<[f64; 2]>> {
    rows::read(text, &[&["x"], &["y", "z"]], 10).map(|columns| columns.rows)
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    for text in [
        "1.5 -2\n30 4e1",
        "\u{feff}x,y\r\n1.5,-2\r\n\r\n30,40\r\n,\r\n",
        "# stations\r  1.5\t-2  # the first\r+30\t\t40.\r",
        "Line A\n\"Y (m)\";\"name\";\"X (m)\"\n\"-2\";a;\"1.5\";\n40;;30\n",
        "z [m]  x [m]\n-2 1.5\n40 30\n",
        "VARIABLES = \"y\",\"x\"\nZONE I=2\n-0.2D+01 0.15D+01\n40 30\n",
        ",x,y,note\n0,1.5,-2,\n1,30,40,loose\n",
        "1.5 -2\n30\t40\n",
        // Headers in comments.
        "# y x\n-2 1.5\n40 30\n",
        "# y x\n-2,1.5\n40,30\n",
        "#y,x\n-2\t1.5\n40\t30\n",
        "# Survey 7\n# columns: y, x\n# in metres\n-2 1.5\n# 7 8\n#7 8\n40 30\n",
        "% rec_y rec_x\n-2 1.5\n40 30\n",
        "# x and y of the stations\n1.5 -2\n30 40\n",
        // Names.
        "name\tx\ty\nNorth Well 7\t1.5\t-2\n\t30\t40\n",
        "name\t\tx\ty\nNorth, Well\t1.5\t-2\nS\t\t30\t40\n",
        "name,x,y\n\"North, Well\",1.5,-2\n\"two\nlines\",30,40\n",
        "name x y\nNorth Well 1.5 -2\n\"Well 7\" 30 40\n",
        "name,x,y\n#1,1.5,-2\n# gone,7,8\n\"#A\",30,40\n",
        "# name x y\n#1 1.5 -2\n#2 30 40\n",
        "id,name,x,y\n1,Well #3,1.5,-2\n2,#4,30,40 # moved\n",
        "PosY,PosX\n-2,1.5\n40,30\n",
        "YCOORD XCOORD\n-2 1.5\n40 30\n",
        "zr,xr\n-2,1.5\n40,30\n",
        "GroupY;GroupX\n-2;1.5\n40;30\n",
        "x_m,y_m,lat,lon,SourceX\n1.5,-2,47,8,0\n30,40,47,8,0\n",
        // Titles and units.
        "2024 survey, line 3\n\nstation name;x;y;x_error\n;m;m;m\nA;1.5;-2;1\nB;30;40;1\n",
        "x y\n--- ---\n1.5 -2\n30 40\n",
    ] {
        assert_eq!(read(text).map_err(|error| error.to_string()), Ok(vec![[1.5, -2.0], [30.0, 40.0]]), "{text:?}");
    }
}

#[test]
fn a_title_may_hold_a_number() {
    let read = |text| rows::read::<3>(text, &[&["x"], &["y"], &["z"]], 10).map(|columns| columns.rows);
    assert_eq!(read("Layer at Mach 2.9\n1 2 3").unwrap(), [[1.0, 2.0, 3.0]]);
    assert_eq!(read("O 2 3\n1 2 3").unwrap_err().to_string(), "line 1: `O` is not a number");
}

#[test]
fn what_is_ambiguous_is_refused_with_its_line() {
    for (text, start) in [
        ("1,5;2\n", "line 1: `1,5` is not a number; write decimals with a point"),
        ("x,y\n1,5,2\n", "line 2: there are 3 columns here, but 2 above"),
        ("x\ty\n1 600\t2\n", "line 2: there are 3 columns"),
        ("1O 2O\n3 4\n", "line 1: `1O` is not a number"),
        ("#REF!,#REF!\n3,4\n", "line 1: `#REF!` is not a number"),
        ("1 2\n\n3\n", "line 3: there are 1 columns here, but 2 above"),
        ("x,y,X\n1,2,3\n", "line 1: the header names two columns `x`"),
        ("y z\n1 2\n", "line 1: the header has no column `x`"),
        ("x,id\n1,2\n", "line 1: the header has no column `y`"),
        ("x p\n1 2\n", "line 1: the header has no column `y`"),
        ("# y is the depth, x is the offset\n1 2\n", "line 2: the text above mentions (y, x)"),
        ("# x y\n1 2\n# y x\n3 4\n", "line 3: this names the columns in another order"),
        ("station name x y z\nA 1 2 3\n", "line 2: there are 4 columns"),
        ("name,x,y\nA,n/a,n/a\nB,1,2\n", "line 2: `n/a` is not a number"),
        ("name,x,y\nA,1,2\n#East,3,4\n", "line 3: `#East` may start a comment or be a name"),
        ("id,x,y\n#1,1,2\n2,3,4\n", "line 2: `#1` may start a comment or be a name"),
        ("x,y,note\n1,2,\"open\n3,4,a\n5,6,b\"\n", "line 2: a quotation mark is not closed"),
        (&"1,".repeat(1 << 20), "line 1: a line may have at most 1 MiB"),
        (&"1 2\n".repeat(11), "it may have at most 10 rows"),
    ] {
        let found = read(text).map_err(|error| error.to_string());
        assert!(found.as_ref().is_err_and(|message| message.starts_with(start)), "{text:.80?}: {found:?}");
    }
}

proptest! {
    #![proptest_config(crate::testing::repeatable())]

    #[test]
    fn printed_numbers_come_back_by_name(
        rows in prop::collection::vec([-1e30..1e30, -1.0..1.0], 1..10),
        header in "(# ?)?[yY][,;\t ] ?[xX]", gap in "[,;\t ] ?", end in "\r\n|\n|\r"
    ) {
        let text: String = rows.iter().map(|[x, y]: &[f64; 2]| format!("{y}{gap}{x:e}{end}")).collect();
        prop_assert_eq!(read(&format!("{header}{end}{text}")).unwrap(), rows);
    }

    #[test]
    fn any_text_gives_rows_or_an_error_with_a_line(text in "[-0-2xy.,;\"#(): \t\r\né]{0,20}") {
        prop_assert!(read(&text).err().is_none_or(|error| error.to_string().starts_with("line ")));
    }
}

#[test]
fn a_signal_may_be_any_quantity() {
    for header in ["# time pressure", "time,p", "# t w"] {
        let table = rows::read(&format!("{header}\n0,1\n2,3"), &[&["time", "t"], &["value", "amplitude"]], 10);
        assert_eq!(table.unwrap().rows, [[0.0, 1.0], [2.0, 3.0]], "{header}");
    }
}
