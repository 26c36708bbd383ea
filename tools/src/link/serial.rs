//! A serial port, or an emulator's pseudo-terminal.

use std::io::{
    Read, Write, {self},
};
use std::time::Duration;

use serialport::{ErrorKind, SerialPort, SerialPortType};
use sharpbit_model::{Result, error};

use super::{Port, READ_SLICE};

pub const DEFAULT_BAUD: u32 = 115_200;

/// Enough for a whole frame at 1,200 baud.
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Serial {
    /// It is closed before it is opened again, so that the device gets its old name back.
    port: Option<Box<dyn SerialPort>>,
    path: String,
    baud: u32,
}

/// This computer's ports, as a sentence.
pub fn ports() -> String {
    let name = |port: serialport::SerialPortInfo| match port.port_type {
        SerialPortType::UsbPort(ref usb) if let Some(product) = usb.product.as_ref() => {
            format!("{} ({product})", port.port_name)
        }
        _ => port.port_name,
    };
    let mut names: Vec<String> =
        serialport::available_ports().unwrap_or_default().into_iter().map(name).collect();
    names.sort();
    if names.is_empty() {
        "This computer has no serial ports".to_owned()
    } else {
        format!("This computer's serial ports: {}", names.join(", "))
    }
}

/// What to do about a port that does not open.
pub fn explain(path: &str, error: &serialport::Error) -> String {
    let missing =
        || format!("there is no serial port {path}. Check its name and the cable. {}", ports());
    let is_listed = || {
        serialport::available_ports()
            .is_ok_and(|all| all.iter().any(|port| port.port_name.eq_ignore_ascii_case(path)))
    };
    match error.kind {
        ErrorKind::Io(io::ErrorKind::NotFound) => missing(),
        // Windows gives a missing port and a busy one the same kind.
        ErrorKind::NoDevice if cfg!(windows) && !is_listed() => missing(),
        ErrorKind::Io(io::ErrorKind::PermissionDenied) => format!(
            "you may not use the serial port {path}. Join the group that owns it, as with `sudo usermod -aG dialout $USER`, and log in again"
        ),
        ErrorKind::NoDevice => format!(
            "the serial port {path} is busy ({error}). Close the terminal or debugger that has it open. ModemManager lets go of a new port after some seconds"
        ),
        _ => format!(
            "{path} does not open as a serial port: {error}. Check its name and the baud rate. {}",
            ports()
        ),
    }
}

impl Serial {
    pub fn open(path: &str, baud: u32) -> Result<Self> {
        let mut serial = Self { port: None, path: path.to_owned(), baud };
        serial.connect().map_err(|error| error!(Device, "{}", explain(path, &error)))?;
        Ok(serial)
    }

    fn connect(&mut self) -> serialport::Result<()> {
        self.port = None;
        self.port = Some(serialport::new(&self.path, self.baud).timeout(READ_SLICE).open()?);
        Ok(())
    }

    fn port(&mut self) -> io::Result<&mut Box<dyn SerialPort>> {
        self.port.as_mut().ok_or(io::Error::new(io::ErrorKind::NotConnected, "the port has gone"))
    }
}

impl Port for Serial {
    fn reopen(&mut self) -> io::Result<()> {
        Ok(self.connect()?)
    }

    fn baud(&self) -> Option<u32> {
        Some(self.baud)
    }

    fn set_baud(&mut self, baud: u32) -> io::Result<()> {
        self.baud = baud;
        Ok(self.port()?.set_baud_rate(baud)?)
    }
}

impl Read for Serial {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.port()?.read(buffer)? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            len => Ok(len),
        }
    }
}

/// The port has one timeout for both directions, and a write needs longer than a read's slice.
impl Write for Serial {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let port = self.port()?;
        port.set_timeout(WRITE_TIMEOUT)?;
        let written = port.write(bytes);
        port.set_timeout(READ_SLICE)?;
        written
    }

    fn flush(&mut self) -> io::Result<()> {
        self.port()?.flush()
    }
}
