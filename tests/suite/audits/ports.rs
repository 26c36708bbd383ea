//! The command on pseudo-terminals that these tests make, with a mock at the other end.

use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use serialport::{SerialPort, TTYPort};
use sharpbit::link::serial::explain;
use sharpbit::link::simulated::Simulated;
use sharpbit_model::target::Core;

use super::generators::image;
use crate::support::{Desk, SCENES, digits};

/// Links `desk`'s `port` to a new pseudo-terminal. `reply` gets what arrives and the baud rate, and
/// pulls the cable by giving `None`.
fn serve(desk: &Desk, done: &AtomicBool, mut reply: impl FnMut(&[u8], u32) -> Option<Vec<u8>>) {
    // Commands do not inherit a clone, so they cannot keep the far end open.
    let (mut master, slave) =
        TTYPort::pair().map(|(master, slave)| (master.try_clone_native().unwrap(), slave)).unwrap();
    std::os::unix::fs::symlink(slave.name().unwrap(), desk.path("port")).unwrap();
    let mut buffer = [0; 4096];
    while !done.load(Ordering::Relaxed) {
        if let Ok(len) = master.read(&mut buffer) {
            let Some(bytes) = reply(&buffer[..len], slave.baud_rate().unwrap()) else { break };
            master.write_all(&bytes).unwrap();
        }
    }
    std::fs::remove_file(desk.path("port")).unwrap();
}

/// Runs an audit on the port that `mock` serves, and gives all that it printed.
fn audit_with(mock: impl FnOnce(&Desk, &AtomicBool) + Send) -> String {
    let (desk, done) = (Desk::with_digits(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let server = scope.spawn(|| mock(&desk, &done));
        while !desk.path("port").exists() && !server.is_finished() {
            std::thread::yield_now();
        }
        let output = desk
            .command(&format!("audit digits.sbit {SCENES} --port ./port --budget 100"))
            .output()
            .unwrap();
        done.store(true, Ordering::Relaxed);
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    })
}

/// A device that has just booted. It takes so many reads, at one rate.
fn device(desk: &Desk, done: &AtomicBool, baud: u32, mut reads: usize) {
    let image = image(digits(), digits(), Core::Rv32);
    let mut memory = vec![0; image.buffer_bytes() / 4];
    let mut device = Simulated::new(image.bytes(), &mut memory);
    serve(desk, done, |bytes, rate| {
        let mut reply = Vec::new();
        reads = reads.checked_sub(1)?;
        device
            .write_all(if rate == baud { bytes } else { b"\xff" })
            .and_then(|()| device.read_to_end(&mut reply))
            .unwrap();
        Some(reply)
    });
}

#[test]
fn each_wrong_device_gets_its_own_message() {
    let says = |text: &'static [u8]| {
        move || audit_with(|desk, done| serve(desk, done, |_, _| Some(text.to_vec())))
    };
    let cases: [(&(dyn Fn() -> String + Sync), &str); 5] = [
        (&says(b""), "does not answer"),
        (&says(b"temperature 21.5\r\n"), "other firmware, which says \"temperature 21.5\""),
        (&says(b"\x80\xf8\x00\xe0\x86"), "noise"),
        (
            &|| audit_with(|desk, done| serve(desk, done, |bytes, _| Some(bytes.to_vec()))),
            "sends back",
        ),
        (&|| audit_with(|desk, done| device(desk, done, 57_600, usize::MAX)), "--baud 57600"),
    ];
    std::thread::scope(|scope| {
        for (run, words) in cases {
            scope.spawn(move || {
                let printed = run();
                assert!(printed.contains(words), "{printed}");
            });
        }
    });
}

#[test]
fn a_cable_that_is_pulled_and_put_back_changes_nothing() {
    let printed = audit_with(|desk, done| {
        [30, 25, usize::MAX].into_iter().for_each(|reads| device(desk, done, 115_200, reads))
    });
    let clean =
        Desk::with_digits().text(&format!("audit digits.sbit {SCENES} --host --budget 100"));
    assert!(
        clean.lines().filter(|line| !line.starts_with("Tested")).all(|line| printed.contains(line)),
        "{printed}\n{clean}"
    );
    assert!(printed.contains("pseudo-terminal"));
}

#[test]
fn a_missing_busy_or_forbidden_port_gets_its_own_message() {
    let (desk, line) = (Desk::with_digits(), format!("audit digits.sbit {SCENES} --port"));
    desk.refuses(&format!("{line} ./absent"), &["no serial port ./absent", "serial ports"]);
    desk.refuses(&format!("{line} digits.sbit"), &["does not open as a serial port"]);
    let (_master, slave) = TTYPort::pair().unwrap();
    let _terminal = serialport::new(slave.name().unwrap(), 9600).open().unwrap();
    desk.refuses(&format!("{line} {}", slave.name().unwrap()), &["is busy", "Close"]);
    // Tests may run as root, to whom nothing is forbidden.
    let denied = std::io::Error::from(std::io::ErrorKind::PermissionDenied).into();
    assert!(explain("port", &denied).contains("dialout"));
}
