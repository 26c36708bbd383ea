//! Arrays, and the generator.

use std::fs;

use sharpbit_data::scenes::{Digits, Mix, Split};
use sharpbit_data::{Dataset, Generator};
use sharpbit_runtime::{LabelSet, ReadingType};

use crate::support::{Array, Desk, contents};

const X: [f64; 12] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 11.0, 12.0];
const Y: [f64; 4] = [1.0, 0.0, 1.0, 1.0];

fn read(arrays: &[Array]) -> Result<Dataset, String> {
    let desk = Desk::new();
    desk.npz("rows.npz", arrays);
    desk.data("rows.npz", "")
}

fn true_label_sets(set: &Dataset) -> Vec<u32> {
    contents(set).into_iter().map(|row| row.1).collect()
}

fn x(dtype: &str) -> Array {
    Array::new("x", dtype, &[2, 3, 2], X)
}

fn y(dtype: &str) -> Array {
    Array::new("y", dtype, &[2, 2], Y)
}

#[test]
fn ordinary_ways_of_saving_give_the_same_rows() {
    let clean = read(&[x("|u1"), y("|u1")]).unwrap();
    assert_eq!(contents(&clean), [(X[..6].to_vec(), 1), (X[6..].to_vec(), 3)]);
    let mut variants: Vec<[Array; 2]> =
        ["|i1", "<i2", ">u2", "<i4", "<u4", "<i8", "<u8", "<f4", ">f8"]
            .map(|dtype| [x(dtype), y(dtype)])
            .into();
    variants.push([Array { name: "X", ..x("|u1") }, Array { name: "Y", ..y("|b1") }]);
    let by_column = [1.0, 7.0, 3.0, 9.0, 5.0, 11.0, 2.0, 8.0, 4.0, 10.0, 6.0, 12.0];
    variants.push(
        [
            Array::new("x", "<f4", &[2, 3, 2], by_column),
            Array::new("y", "|u1", &[2, 2], [1.0, 1.0, 0.0, 1.0]),
        ]
        .map(|array| Array { fortran: true, ..array }),
    );
    for arrays in variants {
        assert_eq!(
            contents(&read(&arrays).unwrap().conformed(clean.layout, &clean.label_names).unwrap()),
            contents(&clean),
            "{}",
            arrays[0].dtype
        );
    }
}

#[test]
fn shapes_and_class_numbers_are_understood() {
    let layout = |dtype, shape: &[usize]| {
        read(&[
            Array::new("x", dtype, shape, X),
            Array::new("y", "|u1", &shape[..1], vec![1.0; shape[0]]),
        ])
        .unwrap()
        .layout
        .to_string()
    };
    assert_eq!(layout("|u1", &[3, 2, 2]), "an image of 2 × 2 × 1 (u8)");
    assert_eq!(layout("<i2", &[2, 3, 2]), "a series of 3 steps × 2 channels (i16)");
    assert_eq!(layout("<f8", &[3, 4]), "a row of 4 features (f32)");
    let classes = read(&[x("|u1"), Array::new("y", "<i8", &[2], [3.0, 0.0])]).unwrap();
    assert_eq!((classes.label_names.len(), true_label_sets(&classes)), (4, vec![8, 1]));
}

#[test]
fn class_numbers_need_not_reach_the_models_last_class() {
    for high in [1, 2] {
        let rows = read(&[x("|u1"), Array::new("y", "<i8", &[2], [high.into(), 0.0])]).unwrap();
        let rows =
            rows.clone().conformed(rows.layout, &["a", "b", "c", "d"].map(str::to_owned)).unwrap();
        assert_eq!(true_label_sets(&rows), [1 << high, 1]);
    }
}

#[test]
fn a_table_of_one_label_is_not_taken_for_class_numbers() {
    let rows = read(&[x("|u1"), Array::new("y", "|u1", &[2, 1], [1.0, 0.0])]).unwrap();
    let refusal = rows.clone().conformed(rows.layout, &["a", "b", "c"].map(str::to_owned));
    assert!(refusal.unwrap_err().to_string().contains("1 labels, and the model has 3"));
}

#[test]
fn named_labels_are_matched_by_name() {
    let rows = read(&[x("<f4"), y("|u1"), Array::labels(&["b", "a"])]).unwrap();
    let conformed =
        |names: [&str; 2]| rows.clone().conformed(rows.layout, &names.map(str::to_owned));
    assert_eq!(true_label_sets(&conformed(["a", "b"]).unwrap())[0], 2);
    assert!(conformed(["a", "c"]).unwrap_err().to_string().contains("\"b\""));
}

#[test]
fn bad_arrays_are_refused_with_their_place() {
    let with =
        |value: f64| Array::new("x", "<f8", &[2, 6], X.map(|x| if x == 8.0 { value } else { x }));
    let cases: [(Vec<Array>, &str); 9] = [
        (vec![with(f64::INFINITY), y("|u1")], "x[1] holds inf"),
        (vec![Array::new("x", "<f4", &[1, 3, 8, 8], [0.0; 192])], "channels-first"),
        (vec![y("|u1")], "no array named x"),
        (vec![x("|u1"), Array::new("y", "<i8", &[2, 2], [0.0, 1.0, -1.0, 0.0])], "y[1] holds -1"),
        (vec![x("|u1"), Array::new("y", "<f4", &[2, 2], [0.0, 0.5, 1.0, 0.0])], "y[0] holds 0.5"),
        (vec![x("|u1"), Array::new("y", "|u1", &[4], Y)], "needs 2 rows"),
        (vec![x("|u1"), y("|u1"), Array::labels(&["a", "a"])], "2 different strings"),
        (vec![Array { shape: vec![9, 9], ..x("|u1") }], "cut short"),
        (vec![Array { shape: vec![1 << 30, 1 << 20], ..x("|u1") }], "limit"),
    ];
    for (arrays, words) in cases {
        let message = read(&arrays).unwrap_err();
        assert!(message.contains("rows.npz") && message.contains(words), "{message}");
    }
    let scaled = read(&[with(0.5), y("|u1")]).unwrap();
    let bytes = sharpbit_model::layout::Layout { reading: ReadingType::U8, ..scaled.layout };
    assert!(scaled.conformed(bytes, &[]).unwrap_err().to_string().contains("x[1] holds 0.5"));
}

#[test]
fn arrays_in_files_of_their_own_find_their_labels() {
    let (desk, clean) = (Desk::new(), contents(&read(&[x("<f4"), y("|u1")]).unwrap()));
    desk.write("X_train.npy", x(">f8").npy());
    desk.write("y_train.npy", Array::new("y", "<i8", &[2, 2], [1.0, -1.0, 1.0, 1.0]).npy());
    desk.write(
        "inputs.idx",
        [&[0, 0, 0x0b, 3, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0, 2][..], &x(">i2").bytes].concat(),
    );
    assert_eq!(contents(&desk.data("X_train.npy", "").unwrap()), clean);
    assert_eq!(
        contents(&desk.data("inputs.idx", desk.path("y_train.npy").to_str().unwrap()).unwrap()),
        clean
    );
    assert!(desk.data("inputs.idx", "").unwrap_err().contains("name their file"));
    marked_idx(&desk);
    let digits = desk
        .data("train-images.idx3-ubyte", desk.path("train-labels-idx1-ubyte").to_str().unwrap())
        .unwrap();
    assert_eq!(
        (digits.layout.to_string(), true_label_sets(&digits)[13]),
        ("an image of 28 × 28 × 1 (u8)".to_owned(), 8)
    );
}

#[test]
fn rows_of_an_array_with_unknown_labels_are_left_out_with_their_groups() {
    let groups = |order: [f64; 2]| Array::new("groups", "<i8", &[2], order);
    let all = read(&[x("<f4"), y("|u1"), groups([7.0, 9.0])]).unwrap();
    let some = read(&[
        x("<f4"),
        Array::new("y", "<f4", &[2, 2], [1.0, f64::NAN, 1.0, 1.0]),
        groups([7.0, 9.0]),
    ])
    .unwrap();
    assert_eq!((&contents(&some)[..], &some.groups[..]), (&contents(&all)[1..], &all.groups[1..]));
}

/// Each image is blank but for a mark in its corner, whose 2 × 2 mean tells its class and its split.
fn marked_idx(desk: &Desk) {
    let header = |sides: &[u32]| {
        [&[0x800 + sides.len() as u32], sides].concat().into_iter().flat_map(u32::to_be_bytes)
    };
    for (prefix, base) in [("train", 10), ("T10K", 30)] {
        let image =
            |class: u8| (0..28 * 28).map(move |at| if at == 29 { 4 * (base + class) } else { 0 });
        desk.write(
            &format!("{prefix}-images.idx3-ubyte"),
            header(&[20, 28, 28]).chain((0..20).flat_map(|at| image(at % 10))).collect::<Vec<_>>(),
        );
        desk.write(
            &format!("{prefix}-labels-idx1-ubyte"),
            header(&[20]).chain((0..20).map(|at| at % 10)).collect::<Vec<_>>(),
        );
    }
}

#[test]
fn scenes_follow_their_definition() {
    let desk = Desk::new();
    marked_idx(&desk);
    for (mix, split, base, mean_count) in
        [(Mix::Any, Split::Train, 10, 5.0), (Mix::Few, Split::Test, 30, 2.5)]
    {
        let generator =
            Generator::from(Digits::open(mix, desk.path("").to_str().unwrap(), split).unwrap());
        let (rows, scope, mut reached) =
            (generator.scenes(0, 0..3000), generator.scope(), [false; 56]);
        for (scene, true_labels) in rows.inputs().zip(&rows.true_label_sets) {
            let marks: Vec<_> = (0..56 * 56)
                .filter(|&at| scene[at] > 0)
                .map(|at| (at / 56, at % 56, usize::from(scene[at] - base)))
                .collect();
            assert!(
                marks.iter().map(|mark| mark.2).collect::<LabelSet>() == *true_labels
                    && scope.contains(true_labels)
            );
            for (at, a) in marks.iter().enumerate() {
                assert!(
                    marks[..at].iter().all(|b| a.0.abs_diff(b.0) >= 10 || a.1.abs_diff(b.1) >= 10)
                );
                (reached[a.0], reached[a.1]) = (true, true);
            }
        }
        assert_eq!(reached, std::array::from_fn(|corner| corner <= 42));
        let digits: usize =
            rows.true_label_sets.iter().map(|true_labels| true_labels.iter().count()).sum();
        assert!((digits as f64 / 3000.0 - mean_count).abs() < 0.1);
    }
}

#[test]
fn bad_idx_files_are_named() {
    let (desk, line) = (Desk::new(), "generate multi-digit:. --split train --count 1 -o rows.npz");
    desk.refuses(line, &["train-images-idx3-ubyte", "folder"]);
    marked_idx(&desk);
    desk.write("train-images.idx3-ubyte", &desk.read("train-images.idx3-ubyte")[..900]);
    desk.refuses(line, &["train-images.idx3-ubyte", "length"]);
    fs::remove_file(desk.path("train-images.idx3-ubyte")).unwrap();
    desk.write("train-images-idx3-ubyte.gz", "<html>");
    desk.refuses(line, &["train-images-idx3-ubyte.gz", "header"]);
    assert!(!desk.path("rows.npz").exists());
}

#[test]
fn strings_in_y_name_the_classes() {
    let desk = Desk::new();
    let save = |name: &str, classes: &[&str]| {
        let x = classes.iter().map(|class| f64::from(*class == "walk"));
        desk.npz(
            name,
            &[
                Array::new("x", "<f4", &[classes.len(), 1], x),
                Array { name: "y", ..Array::labels(classes) },
            ],
        );
    };
    save("train.npz", &["walk", "run"].repeat(20));
    let set = desk.data("train.npz", "").unwrap();
    assert_eq!(
        (&set.label_names, &true_label_sets(&set)[..2]),
        (&vec!["run".to_owned(), "walk".to_owned()], &[2, 1][..])
    );

    assert_eq!(desk.json("check train.npz")["task"], "classes");
    desk.text("train train.npz -o m.sbit");
    save("walks.npz", &["walk"; 3]);
    assert_eq!(desk.json("eval m.sbit walks.npz")["exact_match"], 1.0);
    for (class, words) in [("swim", "no label \"swim\""), ("nan", "y[1]")] {
        save("other.npz", &["run", class]);
        desk.refuses("eval m.sbit other.npz", &["other.npz", words]);
    }
}
