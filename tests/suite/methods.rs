//! Codes, ensembles and the n-choose-k tasks, as users train them.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use sharpbit_compiler::pack::pack;
use sharpbit_data::Subset;
use sharpbit_model::Model;
use sharpbit_model::graph::Operator;
use sharpbit_model::random::{Purpose, stream};
use sharpbit_model::target::{Budget, Core};
use sharpbit_runtime::Kernels;

use crate::choosing::table;
use crate::support::{Desk, SCENES, number};

/// Four labels, each a noisy feature.
fn four(rng: &mut ChaCha8Rng) -> (Vec<f64>, Vec<usize>) {
    let set = [(); 4].map(|()| rng.random_bool(0.4));
    (
        set.iter().map(|&on| f64::from(on) + rng.random_range(-0.45..0.45)).collect(),
        (0..4).filter(|&label| set[label]).collect(),
    )
}

fn desk_of(row: impl Fn(&mut ChaCha8Rng) -> (Vec<f64>, Vec<usize>)) -> Desk {
    let desk = Desk::new();
    for (seed, name) in (0..).zip(["train.csv", "valid.csv", "test.csv"]) {
        table(&desk, name, 600, seed, &row);
    }
    desk
}

fn train(desk: &Desk, config: &str, options: &str) -> Model {
    desk.write("net.toml", config);
    desk.text(&format!("train train.csv --valid valid.csv --config net.toml -o m.sbit {options}"));
    Model::read(&desk.path("m.sbit")).unwrap()
}

#[test]
fn every_code_and_ensemble_learns_and_gives_the_hosts_bits_on_the_device() {
    let desk = desk_of(four);
    for (config, [outputs, distance, members], search) in [
        (
            "code = 'repetition'\nrepeats = 3\ndecoder = 'table'\nensemble.bagging = true",
            [12, 3, 3],
            "votes",
        ),
        ("code = 'hamming'\nensemble.members = 'each'", [7, 3, 7], "all categories"),
        (
            "code = 'all-pairs'\ndecoder = 'table'\nensemble.members = 3\ntraining.frequency-weighted = true",
            [10, 4, 3],
            "codeword table",
        ),
        (
            "code = 'custom'\nsubsets = [['l0'], [1], ['l2'], ['l3'], ['l3', 'l0', 1, 2]]\nhead.kind = 'quadratic'",
            [5, 2, 1],
            "all categories",
        ),
        ("code = 'hamming'\ncount.kind = 'head'", [12, 3, 1], "n-choose-k"),
    ] {
        train(&desk, config, "");
        let model = desk.json("inspect m.sbit");
        assert_eq!(
            (
                ["outputs", "minimum_distance", "members"].map(|key| number(&model, key) as i32),
                &model["search"]
            ),
            ([outputs, distance, members], &search.into())
        );
        let json = desk.json("eval m.sbit test.csv");
        assert!(
            number(&json, "exact_match") > 0.9
                && (number(&json, "float_exact_match") - number(&json, "exact_match")).abs() < 0.02,
            "{config}: {}",
            json["exact_match"]
        );
        assert_eq!(desk.json("audit m.sbit test.csv --host")["mismatches"], 0);
    }
    for (config, words) in [
        ("code = 'custom'\nsubsets = [[0, 1], [1, 2], [0, 2], [3]]", "same codeword"),
        ("code = 'custom'\nsubsets = [['l9']]", "no label \"l9\""),
        ("repeats = 3", "belongs to"),
        ("ensemble.members = 2\ntraining.loss = 'decoder'", "each output alone"),
        ("count = { least = 1, most = 2 }", "do not have from 1 to 2 labels"),
        ("task = 'top-k'", "one class"),
    ] {
        desk.write("net.toml", config);
        desk.refuses("train train.csv --config net.toml -o m.sbit", &[words]);
    }
}

#[test]
fn a_transferred_backbone_is_frozen_and_stored_once_and_brings_what_it_has_seen() {
    let desk = desk_of(four);
    desk.write("donor.toml", "network.layers = [{ kind = 'dense', units = 40 }]");
    desk.text("train test.csv --config donor.toml -o donor.sbit");
    let model = train(&desk, "code = 'repetition'\ntransfer = 'donor.sbit'", "");
    let names: Vec<&str> = model.nodes.iter().map(|node| node.operator.get_name()).collect();
    assert_eq!(
        (&names[..3], names.len(), model.macs()),
        (&["input", "dense", "scores"][..], 7, 4 * 40 + 40 * 20)
    );
    let first_layer = |name: &str| {
        let path = desk.path(name);
        sharpbit_trainer::checkpoint::read(
            &sharpbit_trainer::checkpoint::path_for(&path),
            &Model::read(&path).unwrap(),
        )
        .unwrap()
        .float
        .parameters
        .remove(1)
    };
    assert!(first_layer("m.sbit") == first_layer("donor.sbit"));
    assert!(number(&desk.json("eval m.sbit valid.csv"), "exact_match") > 0.9);
    desk.refuses("audit m.sbit test.csv --host", &["600 were trained or validated on"]);
    desk.refuses(
        &format!("train {SCENES} --config net.toml -o m.sbit"),
        &["donor.sbit", "same inputs"],
    );
}

#[test]
fn bags_overlap_as_little_as_they_can_and_cover_the_data() {
    let set = desk_of(four).data("train.csv", "").unwrap();
    let (all, mut times) = (Subset::File(&set, (0..600).collect()), [0; 600]);
    for member in 0..5 {
        let Subset::File(_, bag) = all.bag([member, 5], 0.6, 0) else { panic!("not a file") };
        bag.into_iter().for_each(|row| times[row as usize] += 1);
    }
    assert_eq!(times, [3; 600]);
}

#[test]
fn weighting_by_frequency_finds_more_of_a_rare_label() {
    let desk = desk_of(|rng| {
        let on = rng.random_bool(0.08);
        (
            vec![f64::from(on) + rng.random_range(-1.0..1.0)],
            [1].into_iter().chain(on.then_some(0)).collect(),
        )
    });
    let [plain, weighted] = [false, true].map(|weighted| {
        train(&desk, &format!("network.layers = []\ntraining = {{ frequency-weighted = {weighted}, learning-rate = 0.1 }}"), "");
        number(&desk.json("eval m.sbit test.csv")["per_label"][0], "hits")
    });
    assert!(weighted > 1.5 * plain, "{plain}, {weighted}");
}

#[test]
fn a_rule_on_the_count_is_kept_and_raises_the_likelihood() {
    let desk = desk_of(|rng| {
        let set = rand::seq::index::sample(rng, 8, 2).into_vec();
        (
            (0..8)
                .map(|label| f64::from(set.contains(&label)) + rng.random_range(-0.9..0.9))
                .collect(),
            set,
        )
    });
    train(&desk, "network.layers = []\ntraining.learning-rate = 0.05", "");
    let independent = desk.json("eval m.sbit test.csv");
    desk.text("train train.csv --true-labels 1-3 --epochs 15 --max-macs 900 -o m.sbit");
    let counted = desk.json("eval m.sbit test.csv");
    assert!(
        ["log_likelihood", "exact_match"]
            .iter()
            .all(|key| number(&counted, key) > number(&independent, key) + 0.1),
        "{counted}\n{independent}"
    );
    assert!(
        desk.json("predict m.sbit test.csv")["labels"]
            .as_array()
            .unwrap()
            .iter()
            .all(|labels| (1..=3).contains(&labels.as_array().unwrap().len()))
    );
}

#[test]
fn a_top_k_model_names_k_classes_and_is_audited_by_class() {
    let desk = desk_of(|rng| {
        let class = rng.random_range(0..7);
        (vec![class as f64 + rng.random_range(-1.2..1.2)], vec![class])
    });
    desk.text("train train.csv --task top-k --k 3 --epochs 10 --max-macs 600 -o m.sbit");
    let json = desk.json("eval m.sbit test.csv");
    assert!(
        number(&json, "top3") > 0.95
            && number(&json, "top1") < 0.7
            && json["top3"] == json["exact_match"],
        "{json}"
    );
    assert!(
        desk.text("predict m.sbit test.csv")
            .lines()
            .skip(1)
            .all(|line| line.matches(';').count() == 2)
    );
    let audit = desk.json("audit m.sbit test.csv --host");
    assert_eq!(
        [7.0, 7.0, 0.0],
        ["scope", "accurate_at_least", "mismatches"].map(|key| number(&audit, key))
    );
}

#[test]
fn a_ranking_model_reads_queries_and_orders_a_list_on_the_device() {
    let desk = Desk::new();
    for (seed, name) in (0..).zip(["train.txt", "test.txt"]) {
        let rng = &mut stream(seed, Purpose::Scene, 0);
        // A feature's level differs between queries, so only the order within one tells the grade.
        let row = |at: usize| {
            let (grade, level) = (rng.random_range(0..3), (at / 12 % 5) as f64);
            format!(
                "{grade} qid:{} 1:{} 2:{} #doc\n",
                at / 12,
                level + f64::from(grade) + rng.random_range(0.0..0.8),
                rng.random::<f32>()
            )
        };
        desk.write(name, (0..720).map(row).collect::<String>());
    }
    desk.text("train train.txt --task rank --epochs 10 -o m.sbit");
    let [usual, letor] =
        ["", "--ndcg letor"].map(|option| desk.json(&format!("eval m.sbit test.txt {option}")));
    assert!(
        number(&usual, "ndcg_at_5") > 0.99
            && number(&letor, "ndcg_at_10") > 0.99
            && usual["queries"] == 60,
        "{usual}"
    );
    desk.refuses("audit m.sbit test.txt --host", &["ranking"]);
    desk.write("bare.txt", "1 1:2\n0 1:3\n");
    desk.refuses("train bare.txt --task rank -o m.sbit", &["bare.txt", "qid"]);

    let (model, set) =
        (Model::read(&desk.path("m.sbit")).unwrap(), desk.data("test.txt", "").unwrap());
    let image = pack(&model, Core::Rv32, Budget::default()).unwrap();
    let device = sharpbit_runtime::Model::load(image.bytes(), &Kernels::ALL).unwrap();
    let list: Vec<f32> = (0..12)
        .flat_map(|at| set.layout.numbers(set.input(at)))
        .map(|number| number as f32)
        .collect();
    let (mut arena, mut order) = (vec![0; image.buffer_bytes()], [0; 5]);
    let ranks = desk.json("predict m.sbit test.txt")["ranks"].clone();
    assert!(
        device
            .rank(&list, &mut arena, &mut [0; 12], &mut order)
            .unwrap()
            .iter()
            .map(|&at| &ranks[usize::from(at)])
            .eq(1..=5)
    );
    assert!(
        device.rank(&list, &mut arena, &mut [0; 11], &mut order).is_err()
            && device.rank(&list[1..], &mut arena, &mut [0; 12], &mut order).is_err()
    );
}

#[test]
fn the_papers_configurations_run_end_to_end() {
    let desk = Desk::new();
    desk.write("digits.toml", include_str!("../../configs/paper-digits.toml"));
    desk.text(&format!("generate {SCENES} --split train --count 40 -o rows.npz"));
    desk.text("train rows.npz --valid rows.npz --config digits.toml --epochs 1 -o digits.sbit");
    let adds = Model::read(&desk.path("digits.sbit"))
        .unwrap()
        .nodes
        .iter()
        .filter(|node| matches!(node.operator, Operator::Add(..)))
        .count();
    assert_eq!(adds, 5 * 6);

    let config = include_str!("../../configs/paper-celeba.toml");
    let labels = config
        .lines()
        .find(|line| line.contains("Wearing_Necktie"))
        .unwrap()
        .trim_start_matches(['#', ' ']);
    desk.write("celeba.toml", config);
    for (seed, folder) in (0..).zip(["celeba", "celeba-test"]) {
        std::fs::create_dir_all(desk.path(folder).join("img_align_celeba")).unwrap();
        let (rng, mut list) = (
            &mut stream(seed, Purpose::Scene, 0),
            format!("12\nYoung {}\n", labels.replace(',', " ")),
        );
        for at in 1..=12 {
            let (set, shade): (u16, u8) = (rng.random(), rng.random());
            let stripes = image::RgbImage::from_fn(178, 218, |x, _| {
                image::Rgb([200 * (set >> (x / 17) & 1) as u8, shade, 0])
            });
            stripes.save(desk.path(&format!("{folder}/img_align_celeba/{at:06}.jpg"))).unwrap();
            list += &format!(
                "{at:06}.jpg{}\n",
                (0..11).map(|bit| [" -1", "  1"][usize::from(set >> bit & 1)]).collect::<String>()
            );
        }
        desk.write(&format!("{folder}/list_attr_celeba.txt"), list);
    }
    desk.text(&format!("train celeba --valid celeba --size 8x6 --config celeba.toml --epochs 1 --labels {labels} -o faces.sbit"));
    let audit = desk.json("audit faces.sbit celeba-test --host --alpha 0.1");
    assert_eq!(
        [12.0, 0.0, 0.1, 12.0],
        ["inferences", "mismatches", "alpha", "scope"].map(|key| number(&audit, key))
    );
}

#[test]
fn a_study_compares_at_both_sizes_and_goes_on_from_what_it_finds() {
    let desk = desk_of(four);
    desk.write("net.toml", "network.layers = [{ kind = 'dense', units = 96 }]");
    let line =
        "study train.csv --test test.csv --config net.toml --epochs 4 --seeds 2 --members 2 -o out";
    let json = desk.json(line);
    let row = |name: &str| {
        json["rows"].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap()
    };
    let macs = |name: &str| number(row(name), "macs");
    assert!(
        macs("repetition") == 2.0 * macs("identity")
            && macs("repetition, narrow members") == macs("identity")
            && macs("parity, one member") <= macs("identity")
    );
    assert!(
        macs("repetition, transfer") < macs("repetition") && row("identity")["likeness"].is_null()
    );
    assert!(
        number(&row("repetition, transfer")["likeness"], "mean") > 0.3
            && number(&row("parity")["soft_f1"], "deviation") > 0.0,
        "{json}"
    );
    assert_eq!(row("parity, bagging")["f1_by_members"][1], row("parity, bagging")["soft_f1"]);
    assert!(
        ["epochs.svg", "successive-addition.svg"]
            .iter()
            .all(|plot| desk.read(&format!("out/{plot}")).starts_with(b"<svg"))
    );

    let models =
        std::fs::read_dir(desk.path("out/models")).unwrap().map(|entry| entry.unwrap().path());
    models
        .filter(|path| path.to_str().unwrap().contains("parity-bagging-seed-1"))
        .for_each(|path| std::fs::remove_file(path).unwrap());
    let again = desk.exits(0, &format!("{line} --json"));
    assert_eq!(String::from_utf8(again.stderr).unwrap().matches("Seed ").count(), 1);
    assert_eq!(serde_json::from_slice::<serde_json::Value>(&again.stdout).unwrap(), json);
}
