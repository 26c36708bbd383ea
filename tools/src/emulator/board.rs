//! A board's firmware running under QEMU, with its UART on a socket of the loopback interface.

use std::fs::{
    File, {self},
};
use std::io::{
    ErrorKind, Read, Write, {self},
};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use object::{Architecture, Object, ObjectKind};
use sharpbit_model::atomic::temporary::TemporaryDirectory;
use sharpbit_model::{Context, Result, bail, ensure};

use crate::board::Board;
use crate::cpu::Cpu;
use crate::flash::Contents;
use crate::link::{LinkError, Port, READ_SLICE};

/// Runs its arguments until they end or our end of its input closes, which it does however we exit.
const UNTIL_WE_GO: &str =
    r#"exec 3<&0; "$@" & job=$!; { read -r _ <&3; kill $job; } & wait $job; kill $! 2>&-"#;

/// It is its own port.
pub struct EmulatedBoard {
    uart: TcpStream,
    qemu: Running,
}

struct Running(Child, TemporaryDirectory);

impl EmulatedBoard {
    /// Each instruction takes this many nanoseconds of the board's time.
    pub const NANOSECONDS: u32 = 1 << 7;

    /// Starts what `sharpbit flash` would program.
    pub fn start(board: Board, image: &[u8]) -> Result<Self> {
        // What is missing shows before the build.
        let qemu = board.machine()?.command_line()?;
        Self::run(&qemu, Contents::new(board, image, false)?.hex().as_bytes())
    }

    /// Starts an ELF or HEX file that was built elsewhere. It must answer on the board's first UART.
    pub fn start_file(board: Board, firmware: &Path) -> Result<Self> {
        let bytes = fs::read(firmware).in_file(firmware)?;
        let architecture =
            if board.spec().cpu == Cpu::Rv32 { Architecture::Riscv32 } else { Architecture::Arm };
        ensure!(
            bytes.starts_with(b":")
                || object::File::parse(&bytes[..]).is_ok_and(|file| {
                    (file.architecture(), file.kind()) == (architecture, ObjectKind::Executable)
                }),
            File(firmware),
            "it is not an ELF program for {architecture:?}, or a HEX file. Name the file that the linker wrote for the {board}"
        );
        Self::run(&board.machine()?.command_line()?, &bytes)
    }

    fn run(qemu: &[&str], firmware: &[u8]) -> Result<Self> {
        let (folder, listener) =
            (TemporaryDirectory::new()?, TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?);
        fs::write(folder.path().join("firmware"), firmware)?;
        let shell = if cfg!(unix) { &["sh", "-c", UNTIL_WE_GO, "sh"][..] } else { &[] };
        let words = [shell, qemu].concat();
        let child = Command::new(words[0])
            .args(&words[1..])
            .args([
                "-device",
                "loader,file=firmware",
                "-serial",
                &format!("tcp:{},nodelay=on", listener.local_addr()?),
            ])
            .args(["-icount", &format!("shift={}", Self::NANOSECONDS.ilog2())])
            .current_dir(folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(File::create(folder.path().join("errors"))?)
            .spawn()?;
        let mut qemu = Running(child, folder);
        listener.set_nonblocking(true)?;
        while qemu.0.try_wait()?.is_none() {
            if let Ok((uart, _)) = listener.accept() {
                uart.set_nonblocking(false)?;
                uart.set_nodelay(true)?;
                uart.set_read_timeout(Some(READ_SLICE))?;
                return Ok(Self { uart, qemu });
            }
            thread::sleep(Duration::from_millis(2));
        }
        bail!(External, "QEMU did not start: {}", qemu.errors())
    }

    /// QEMU ends if it cannot load the firmware, or the core locks up.
    fn ended(&self) -> io::Error {
        io::Error::other(LinkError::Emulator(self.qemu.errors()))
    }
}

impl Running {
    fn errors(&self) -> String {
        let said = fs::read_to_string(self.1.path().join("errors")).unwrap_or_default();
        Vec::from_iter(said.lines().take(4)).join(" ")
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // On Unix, waiting closes the shell's input first.
        if !cfg!(unix) {
            let _ = self.0.kill();
        }
        let _ = self.0.wait();
    }
}

impl Port for EmulatedBoard {}

impl Read for EmulatedBoard {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.uart.read(buffer) {
            Ok(len @ 1..) => Ok(len),
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted
                ) =>
            {
                Err(ErrorKind::TimedOut.into())
            }
            _ => Err(self.ended()),
        }
    }
}

impl Write for EmulatedBoard {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.uart.write(bytes).map_err(|_| self.ended())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
