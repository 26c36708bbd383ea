//! Members that are trained one to a job, and then assembled.

use std::fs;

use crate::support::{Desk, SCENES};

const CONFIG: &str = "code = 'hamming'
ensemble = { members = 3, bagging = true }
head = { kind = 'quadratic', features = 4 }
training = { epochs = 2, noise = 0.1 }
";
const NETWORK: &str = "network.layers = [{ kind = 'conv', channels = 4, kernel = 4, stride = 4 }]";
const JOB: &str = "train rows.npz --config net.toml";

fn desk() -> Desk {
    let desk = Desk::new();
    desk.text(&format!("generate {SCENES} --split train --count 200 -o rows.npz"));
    desk.write("net.toml", format!("{CONFIG}{NETWORK}"));
    desk
}

#[test]
fn assembled_members_are_the_model_that_one_job_trains() {
    let desk = desk();
    desk.text(&format!("{JOB} -o donor.sbit"));
    for rest in [NETWORK, "transfer = 'donor.sbit'"] {
        desk.write("net.toml", format!("{CONFIG}{rest}"));
        desk.text(&format!("{JOB} -o whole.sbit"));
        for member in [3, 1, 2] {
            desk.text(&format!("{JOB} -o m.sbit --member {member}"));
        }
        desk.text(&format!("{JOB} -o m.sbit --assemble"));
        assert!(
            ["sbit", "sbit.safetensors"]
                .iter()
                .all(|end| desk.read(&format!("m.{end}")) == desk.read(&format!("whole.{end}")))
        );
    }
}

#[test]
fn a_missing_or_mismatched_member_is_refused() {
    let (desk, name) = (desk(), "m.sbit.member-2.safetensors");
    let refused = |why: &str| {
        desk.refuses(&format!("{JOB} -o m.sbit --assemble"), &[name, why, "--member 2"])
    };
    desk.refuses(&format!("{JOB} -o m.sbit --member 0"), &["1 to 3"]);
    desk.refuses(&format!("{JOB} -o m.sbit --member 4"), &["1 to 3"]);
    desk.refuses("train rows.npz -o m.sbit --member 1", &["--config"]);
    desk.text(&format!("{JOB} -o m.sbit --member 1"));
    desk.text(&format!("{JOB} -o m.sbit --member 3"));
    refused("missing");
    fs::copy(desk.path("m.sbit.member-1.safetensors"), desk.path(name)).unwrap();
    refused("is member 1");
    desk.text(&format!("generate {SCENES} --split train --count 200 --seed 9 -o other.npz"));
    for (job, why) in [
        (format!("{JOB} --seed 7"), "seed 7"),
        (format!("{JOB} --epochs 1"), "another configuration"),
        (JOB.replace("rows", "other"), "other data"),
    ] {
        desk.text(&format!("{job} -o m.sbit --member 2"));
        refused(why);
    }
    desk.text(&format!("{JOB} -o m.sbit --member 2"));
    let mut bytes = desk.read(name);
    *bytes.iter_mut().nth_back(3).unwrap() ^= 1;
    desk.write(name, bytes);
    refused("damaged");
    assert!(!desk.path("m.sbit").exists());
}
