//! An emulated board behind a pseudo-terminal, for the commands that take `--port`.

use std::io::{ErrorKind, Read, Write};
use std::sync::Arc;
use std::thread::{
    JoinHandle, {self},
};
use std::time::Duration;

use serialport::{SerialPort, TTYPort};
use sharpbit::emulator::EmulatedBoard;

pub struct Terminal {
    pub port: String,
    relay: Option<(Arc<()>, JoinHandle<()>)>,
}

impl Terminal {
    pub fn to(mut board: EmulatedBoard) -> Self {
        // Commands do not inherit a clone, so they cannot keep the far end open.
        let (mut master, slave) = TTYPort::pair()
            .map(|(master, slave)| (master.try_clone_native().unwrap(), slave))
            .unwrap();
        master.set_timeout(Duration::from_millis(1)).unwrap();
        let (port, wanted) = (slave.name().unwrap(), Arc::new(()));
        let still_wanted = Arc::downgrade(&wanted);
        let relay = thread::spawn(move || {
            let (_slave, mut buffer) = (slave, [0; 4096]);
            while still_wanted.strong_count() > 0 {
                if let Ok(len) = master.read(&mut buffer) {
                    board.write_all(&buffer[..len]).unwrap();
                }
                match board.read(&mut buffer) {
                    Ok(len) => master.write_all(&buffer[..len]).unwrap(),
                    Err(error) => assert_eq!(error.kind(), ErrorKind::TimedOut),
                }
            }
        });
        Self { port, relay: Some((wanted, relay)) }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let relay = self.relay.take().map(|(_, relay)| relay);
        let _ = relay.map(JoinHandle::join);
    }
}
