//! Folders of images.

use image::{DynamicImage, ImageBuffer, Luma, Rgb, RgbImage, Rgba, RgbaImage};

use crate::support::{Desk, contents, number};

/// Forty images, red or not and blue or not, as PNG and as JPEG.
fn folder(desk: &Desk) -> impl Iterator<Item = (String, [bool; 2])> + Clone + use<> {
    std::fs::create_dir_all(desk.path("faces/img")).unwrap();
    let all = (0..40)
        .map(|at| (format!("{at:06}.{}", ["png", "jpg"][at / 20]), [at % 2 == 1, at / 2 % 2 == 1]));
    for (name, [red, blue]) in all.clone() {
        RgbImage::from_pixel(96, 120, Rgb([200 * u8::from(red), 9, 200 * u8::from(blue)]))
            .save(desk.path(&format!("faces/img/{name}")))
            .unwrap();
    }
    all
}

#[test]
fn celebas_list_and_a_csv_table_give_the_same_inputs() {
    let desk = Desk::new();
    let all = folder(&desk);
    let signed = all.clone().map(|(name, set)| {
        format!(
            "{name} {} {}\n",
            [" -1", "  1"][usize::from(set[0])],
            ["-1", " 1"][usize::from(set[1])]
        )
    });
    desk.write(
        "faces/list_attr_celeba.txt",
        "40\nRed Blue \n".to_owned() + &signed.collect::<String>(),
    );
    desk.write("faces/list_eval_partition.txt", "000000.png 0\n");
    let set = desk.data("faces", "").unwrap();
    assert_eq!(
        (set.layout.to_string(), &set.label_names),
        ("an image of 64 × 51 × 3 (u8)".to_owned(), &vec!["Red".to_owned(), "Blue".to_owned()])
    );
    assert_eq!((&contents(&set)[1].0[..3], contents(&set)[1].1), (&[200.0, 9.0, 0.0][..], 1));

    let listed =
        all.map(|(name, [red, blue])| format!("{red};img\\{};{blue}\n", name.to_uppercase()));
    desk.write("faces/table.csv", "red;file;blue\n".to_owned() + &listed.collect::<String>());
    assert!(contents(&desk.data("faces/table.csv", "red,blue").unwrap()) == contents(&set));

    desk.text("train faces --size 8x8 --epochs 20 --max-macs 9000 -o m.sbit");
    assert_eq!(number(&desk.json("eval m.sbit faces/table.csv"), "exact_match"), 1.0);
    assert!(
        desk.text("predict m.sbit faces/img")
            .lines()
            .nth(4)
            .is_some_and(|line| line.starts_with("3,Red;Blue,") && line.ends_with(",000003.png"))
    );
}

#[test]
fn a_missing_or_damaged_image_is_named() {
    let desk = Desk::new();
    drop(folder(&desk));
    assert!(desk.data("faces", "").unwrap_err().contains("no table of labels"));
    desk.write("faces/labels.csv", "image,tags\n000001,red\n000077,blue\n");
    assert!(desk.data("faces", "").unwrap_err().contains("labels.csv: line 3, column 1"));
    desk.write("faces/img/000077.png", "not an image");
    assert!(desk.data("faces", "").unwrap_err().contains("000077.png"));
}

#[test]
fn subfolders_name_the_labels_where_there_is_no_table() {
    let desk = Desk::new();
    let classes = [("blue", [0, 0, 200]), ("none", [0; 3]), ("red + blue", [200, 0, 200])];
    for (class, colour) in classes {
        std::fs::create_dir_all(desk.path(&format!("all/train/{class}"))).unwrap();
        for at in 0..10 {
            let path = desk.path(&format!("all/train/{class}/{at}.png"));
            RgbImage::from_pixel(8, 8, Rgb(colour)).save(path).unwrap();
        }
    }
    let set = desk.data("all/train", "").unwrap();
    assert_eq!(set.label_names, ["blue", "red"]);
    for (pixels, true_labels) in contents(&set) {
        assert_eq!(true_labels, u32::from(pixels[2] > 0.0) + 2 * u32::from(pixels[0] > 0.0));
    }
    assert_eq!(contents(&desk.data("all", "").unwrap()), contents(&set));

    // The model knows no column, and must not take a row for the header.
    desk.text("train all/train --epochs 60 --max-macs 9000 -o m.sbit");
    desk.write("all/list.csv", "file,label\nblue/0.png,blue\nnone/0.png,none\n");
    for (data, inputs) in [("all/train", 30.0), ("all/list.csv", 2.0)] {
        let json = desk.json(&format!("eval m.sbit {data}"));
        assert_eq!(["inputs", "exact_match"].map(|key| number(&json, key)), [inputs, 1.0]);
    }
}

/// Writes twenty images of each of two classes into `train` and into `test`.
fn write_classes(extension: &str, create_image: impl Fn(bool, u32) -> DynamicImage) -> Desk {
    let desk = Desk::new();
    for index in 0..80 {
        let name = format!(
            "{}/{}/{index}.{extension}",
            ["train", "test"][index as usize / 40],
            ["first", "second"][index as usize % 2]
        );
        desk.write(&name, "");
        create_image(index % 2 == 1, index / 2).save(desk.path(&name)).unwrap();
    }
    desk
}

#[test]
fn drawings_on_transparency_are_learned_in_any_ink() {
    for ink in [0, 255] {
        let desk = write_classes("png", |is_vertical, index| {
            let get_alpha =
                |x, y| 255 * u8::from(if is_vertical { x } else { y } == 2 + index % 12);
            RgbaImage::from_fn(16, 16, |x, y| Rgba([ink, ink, ink, get_alpha(x, y)])).into()
        });
        assert!(desk.train_and_score("train --epochs 40", "test") > 0.9, "{ink}");
    }
}

#[test]
fn a_faint_spot_in_16_bits_is_learned() {
    let desk = write_classes("png", |has_spot, index| {
        let get_level = |x: u32, y: u32| {
            29_315
                + (x * 7 + y * 13 + index) % 9
                + 100 * u32::from(has_spot && x.abs_diff(3 + index % 9) < 2 && y.abs_diff(8) < 2)
        };
        ImageBuffer::from_fn(16, 16, |x, y| Luma([get_level(x, y) as u16])).into()
    });
    assert!(desk.train_and_score("train --epochs 40", "test") > 0.9);
}

#[test]
fn lossless_formats_give_the_same_pixels() {
    let pixels = ["png", "bmp", "tiff", "webp", "ppm", "PNG"].map(|extension| {
        let desk = write_classes(extension, |is_second, index| {
            RgbImage::from_fn(8, 8, |x, y| {
                Rgb([x * 30, y + index, u32::from(is_second)].map(|level| level as u8))
            })
            .into()
        });
        contents(&desk.data("train", "").unwrap())
    });
    assert!(pixels.iter().all(|other| *other == pixels[0]));
}
